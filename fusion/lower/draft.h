#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "fusion/dataflow.h"

namespace frit::fusion {

/// What an access of a kernel refers to.
struct Reference {
  enum class Kind : std::uint8_t { load, store, position, check };

  Kind kind = Kind::load;
  BufferId buffer = none;
  DType dtype = DType::f32;
  Affine at;
  bool is_irregular =
      false;      ///< An index moves it or a guard holds it back, so `at` does not say what it touches.
  int op = none;  ///< For a check, whose. For a store, the op whose destination it writes, if any.

  bool is_memory() const { return kind == Kind::load || kind == Kind::store; }
};

/// A scalar argument: one of the window's, or else `value`.
struct ScalarSource {
  int index = none;
  Size value;
};

/// A kernel whose sizes and operands are still attached.
struct Draft {
  ir::Kernel kernel;  ///< Its ranks and accesses are those of the last `seal`.
  Space space;
  std::vector<Reference> references;
  std::vector<ScalarSource> scalars;
  std::vector<int> ops;
  std::string_view reason;
  /// In the first part of a launch, how many drafts the launch has. In the others, 0.
  int parts = 1;

  std::vector<Affine*> affines();

  // Each appends an instruction, together with its operand.
  ir::ValueId access(ir::Instruction instruction, const Reference& reference);
  ir::ValueId scalar(DType dtype, ScalarSource source);
  ir::ValueId constant(DType dtype, Scalar value);
  /// In the dtype that the op gives its inputs.
  ir::ValueId compute(OpCode op, ir::ValueId a, ir::ValueId b = ir::no_value, ir::ValueId c = ir::no_value);
  ir::ValueId cast(ir::ValueId value, DType dtype);

  // As those of `Space`, and the folds' axes follow. The first of a split's two axes is folded by none.
  void select(const AxisList& axes);
  void split(int axis, Size factor);

  /// Drops the code and the operands that neither a store nor the loop needs.
  void prune();
  /// Drops all stores but these.
  void keep_stores(std::span<const ir::ValueId> stores);

  /// Writes the ranks and the pattern of strides into the kernel.
  void seal();
};

}  // namespace frit::fusion
