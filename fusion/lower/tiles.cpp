// Picks what a block of a GPU's threads takes of a product, or of a map that turns an input.
//
// A large tile uses each load the most, but leaves few blocks. So a product takes the largest that it fills,
// and of which it has enough once its depth is split.

#include <algorithm>

#include "fusion/lower/lower.h"
#include "ir/slices.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

const ir::Instruction& dot_of(const Draft& draft) {
  return draft.kernel.code[ir::first_reduction(draft.kernel)];
}

void choose_product_tile(Draft& draft, const ir::Target& target) {
  constexpr int max_sum_bytes = 64 << 10;  // A quarter of a multiprocessor's registers.
  const ir::Instruction& dot = dot_of(draft);
  const Space& space = draft.space;
  const Size chunks = most_depth_chunks(draft, target);
  const int least = target.product_tiles.back().rows;
  for (const ir::Tile tile : target.product_tiles) {
    draft.kernel.tile = tile;
    if (tile == target.product_tiles.back()) return;
    const auto fills = [&](AxisMask axes, int side) { return side == least || space.count(axes) > side / 2; };
    if (tile.rows * tile.columns * size_of(dot.dtype) <= max_sum_bytes && fills(dot.rows, tile.rows) &&
        fills(dot.columns, tile.columns) && count_tiles(draft) * chunks >= target.parallel_tiles) {
      return;
    }
  }
}

void choose_turned_tile(Draft& draft, int side) {
  const Space& space = draft.space;
  for (const ir::Instruction& load : draft.kernel.code) {
    const std::optional<int> axis = ir::turned_axis(draft.kernel, load);
    if (!axis) continue;
    // Along a shorter axis, most threads would be idle, and a warp's loads lie close together as it is.
    if (min(space.extents[*axis], space.extents.back()) >= side / 2) draft.kernel.tile = {side, side};
    return;
  }
}

}  // namespace

// Fewer chunks would not repay the kernel that adds them up.
Size most_depth_chunks(const Draft& draft, const ir::Target& target) {
  constexpr int min_chunks = 8;
  const Size chunks = draft.space.count(draft.space.inner) / target.min_depth_chunk;
  return draft.kernel.is_for_library || chunks < min_chunks ? 1 : chunks;
}

Size count_tiles(const Draft& draft) {
  const ir::Instruction& dot = dot_of(draft);
  const Space& space = draft.space;
  return space.count(space.outer() & ~dot.rows & ~dot.columns) *
         ceil_divide(space.count(dot.rows), draft.kernel.tile.rows) *
         ceil_divide(space.count(dot.columns), draft.kernel.tile.columns);
}

void choose_tile(Draft& draft, const ir::Target& target) {
  if (draft.kernel.form == ir::Form::contraction && !target.product_tiles.empty())
    choose_product_tile(draft, target);
  if (draft.kernel.form == ir::Form::map && target.turned_tile != 0)
    choose_turned_tile(draft, target.turned_tile);
}

}  // namespace frit::fusion
