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

}  // namespace frit::codegen
