#pragma once

#include <string_view>
#include <vector>

#include "fusion/cluster.h"
#include "ir/target.h"

// From a cluster to kernels: emit the code, arrange the axes, and split a reduction that has too few rows.

namespace frit::fusion {

/// What an access of a kernel refers to.
struct Reference {
  enum class Kind : std::uint8_t { load, store, position, check };

  Kind kind = Kind::load;
  BufferId buffer = none;
  DType dtype = DType::f32;
  Affine at;
  bool is_moved = false;  ///< A computed index is added, so it may touch any element.
  int op = none;          ///< For a check, whose. For a store, the op whose destination it writes, if any.

  bool is_memory() const { return kind == Kind::load || kind == Kind::store; }
};

/// A scalar argument: one of the window's, or else `value`.
struct ScalarSource {
  int index = none;
  Size value;
};

/// A kernel whose sizes and operands are still attached.
struct Draft {
  ir::Kernel kernel;  ///< Only its code and form, until `seal`.
  Space space;
  Size ragged_extent;
  std::vector<Reference> references;
  std::vector<ScalarSource> scalars;
  std::vector<int> ops;
  std::string_view reason;

  std::vector<Affine*> affines();

  /// Append an instruction together with its operand.
  ir::ValueId access(ir::Instruction instruction, const Reference& reference);
  ir::ValueId scalar(DType dtype, ScalarSource source);

  /// Writes the ranks and the pattern of strides into the kernel.
  void seal();
};

Draft emit_draft(const Dataflow& flow, const Cluster& cluster, const ir::Target& target);

/// Orders and joins the axes for the memory that they walk, and picks the form.
void arrange_axes(Draft& draft, Cluster::Kind kind);

/// The draft, or a kernel that reduces parts of each row and one that combines them. May add buffers.
std::vector<Draft> split_reduction(Draft draft, const ir::Target& target, std::vector<Buffer>& buffers);

}  // namespace frit::fusion
