#pragma once

#include <span>

#include "devices/codegen/value.h"
#include "ir/kernel.h"

// The parts of kernel IR that every schedule emits alike.

namespace frit::codegen {

/// A `compute` step of that kernel, on the values of its inputs.
Value emit_compute(const ir::Kernel& kernel, const ir::Instruction& step, std::span<const Value> inputs);

/// What a reduce or scan starts from.
Value identity_of(const ir::Instruction& fold, Builder& builder);

/// The op of a reduce, scan or adding store.
Value combine(const ir::Instruction& fold, Value a, Value b);

/// Whether a schedule has to `carry`, to keep the fold's error from growing with its length.
bool is_float_sum(const ir::Instruction& fold);

/// A float sum is taken in short runs. After each, Kahan's step moves the run into the total, and what the
/// total has no bits for starts the next run. The sum is the two together.
struct CarriedSum {
  Value total;
  Value run;
};
CarriedSum carry(CarriedSum sum);

}  // namespace frit::codegen
