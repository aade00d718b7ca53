#pragma once

#include <optional>

#include "devices/cpu/microkernel.h"
#include "devices/cpu/tile_kernel.h"
#include "ir/slices.h"

// Brings a box of one input of a `dot` into the shape that the microkernels read. Packing runs the input's
// fused prologue, and is skipped where memory will do as it lies.

namespace frit::devices::cpu {

class Packer {
 public:
  /// `side` is 0 for the left input and 1 for the right. The kernel must outlive it.
  Packer(const ir::Kernel& kernel, ir::ValueId dot, int side, const Microkernels& micro);

  bool runs_along_depth() const { return input_.runs_along_depth; }
  /// Whether a box of it would have to be gathered. Then only `Panels` can pack it.
  bool is_scattered() const { return is_scattered_; }
  /// Null if nothing has to be generated.
  TileKernel* prologue() { return prologue_ ? &*prologue_ : nullptr; }

  /// Of each of the two kinds of scratch, for a box of that many points across and deep.
  std::int64_t scratch_bytes(std::int64_t across, std::int64_t depth) const;

  Matrix left(Arguments arguments, const Box& box, std::byte* scratch) const;
  /// With few `rows` to multiply it by, packing would cost more than it saves. `staging` is free again
  /// afterwards.
  void right(Arguments arguments, const Box& box, std::int64_t rows, std::span<Panel> panels,
             std::byte* packed, std::byte* staging) const;

 private:
  bool lies_in_elements(Arguments arguments, const Box& box) const;
  std::optional<Matrix> as_it_lies(Arguments arguments, const Box& box) const;
  Matrix listed(Arguments arguments, const Box& box, std::byte* scratch) const;
  Matrix evaluate(Arguments arguments, const Box& box, std::byte* tile, std::int64_t pitch) const;
  std::int64_t padded(std::int64_t across) const;

  const ir::Kernel* kernel_;
  const Microkernels* micro_;
  ir::DotInput input_;
  bool is_bare_;  ///< It is nothing but a load, of the dtype that the microkernels take.
  bool is_scattered_ = false;
  std::optional<TileKernel> prologue_;
};

}  // namespace frit::devices::cpu
