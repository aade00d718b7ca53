#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "devices/cpu/box.h"
#include "devices/cpu/loop_nest.h"
#include "ir/kernel.h"

namespace frit::devices::cpu {

/// A part of a contraction kernel, as a map kernel over some of its axes that writes or reads a dense tile:
/// the prologue of an input, or the epilogue.
class TileMap {
 public:
  /// Stores `value` to the tile.
  static TileMap prologue(const ir::Kernel& whole, ir::ValueId value, const std::vector<int>& axes);
  /// Does all the kernel's stores, with the tile in place of `reduction`.
  static TileMap epilogue(const ir::Kernel& whole, ir::ValueId reduction, const std::vector<int>& axes);

  const ir::Kernel& kernel() const { return kernel_; }
  void attach(KernelFunction* function) { function_ = function; }

  /// Runs over a box of the whole kernel. The tile's strides are indexed by the whole kernel's axes.
  void run(const ir::Kernel& whole, Arguments arguments, const Box& box, void* tile,
           const Extents& tile_strides) const;

 private:
  TileMap(const ir::Kernel& whole, std::span<const ir::ValueId> roots, ir::ValueId leaf,
          const std::vector<int>& axes);
  std::int16_t add_tile_access();

  ir::Kernel kernel_;
  std::vector<int> axes_;
  std::vector<ir::Instruction>
      origins_;  ///< For each access, its user in the whole kernel. The tile has none.
  KernelFunction* function_ = nullptr;
};

}  // namespace frit::devices::cpu
