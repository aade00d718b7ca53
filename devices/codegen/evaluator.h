#pragma once

#include <span>

#include "devices/codegen/value.h"
#include "ir/kernel.h"

// What each step of kernel IR means, as code. Every schedule comes here, and adds only where the step runs.

namespace frit::codegen {

/// A place in a schedule's loop nest: some neighbouring points as the lanes of a vector, or just one.
class Site {
 public:
  explicit Site(const ir::Kernel& kernel) : kernel_(&kernel) {}

  /// Any step but a sort, a fold or its running values, which the schedule carries. A store gives nothing.
  Value evaluate(ir::ValueId id);
  /// `running` combined with the term of a fold, in the lanes that exist.
  Value fold(ir::ValueId id, Value running);

 protected:
  ~Site() = default;

  const ir::Kernel& kernel() const { return *kernel_; }

  /// One that has been evaluated, here or further out.
  virtual Value value(ir::ValueId id) = 0;
  /// As i64.
  virtual Value argument(int index) const = 0;
  /// The lanes that are inside the kernel's space; nothing if all are.
  virtual Value exists() const = 0;
  /// The value of an access in each lane.
  virtual Value position(int access, DType dtype) const = 0;

  // Of elements as they are in memory. `moved_by` and `guard` may be absent.
  virtual Value load(ir::ValueId id, Value moved_by, Value guard) const = 0;
  virtual void store(ir::ValueId id, Value moved_by, Value elements) const = 0;

  /// Combines a value with the element at a store's place. A schedule may do that atomically instead.
  virtual void update(ir::ValueId id, Value moved_by, Value value) const;
  /// A schedule may call a function instead.
  virtual Value compute(const ir::Instruction& step, std::span<const Value> inputs) const;

 private:
  Value input(const ir::Instruction& step, int which);
  Value check(const ir::Instruction& step);

  const ir::Kernel* kernel_;
};

/// An input of a `dot`, in the dtype of its sums.
Value widen(const ir::Kernel& kernel, ir::ValueId input, Value value, DType sums);
/// `a * b + c`, for floats and for integers.
Value multiply_add(Value a, Value b, Value c);

/// What a fold starts from.
Value identity_of(const ir::Instruction& fold, Builder& builder);

/// The op of a fold or a combining store.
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
