// Finds the convolutions that Winograd's method does with fewer multiplications.

#include "fusion/lower/lower.h"
#include "ir/slices.h"

namespace frit::fusion {
namespace {

constexpr int taps = 3;
constexpr int tile = 4;
/// In multiplications for each pair of channels: of a tile, and of transforming the weights.
constexpr int cost_of_a_tile = 36;
constexpr int cost_of_the_weights = 100;

/// The stride of a window's rows and of its columns, if its axes are 3 x 3 x channels. The last two are
/// joined where the weights allow it.
std::optional<std::array<Size, 2>> window_strides(const Space& space, const Affine& image) {
  const AxisList inner = list_axes(space.inner);
  if (inner.size() < 2 || inner.size() > 3 || space.extents[inner[0]] != taps || image.strides.back() != 1) {
    return std::nullopt;
  }
  const Size length = space.extents[inner[1]];
  if (inner.size() == 3 ? length != taps : length % taps != 0) return std::nullopt;
  return std::array{image.strides[inner[0]], inner.size() == 3 ? image.strides[inner[1]] : length / taps};
}

}  // namespace

void choose_winograd(Draft& draft, const ir::Target& target) {
  ir::Instruction& dot = draft.kernel.code[ir::first_reduction(draft.kernel)];
  const ir::Instruction& load = draft.kernel.code[dot.inputs[0]];
  if (!load.is_plain_load() || load.dtype != DType::f32 || dot.dtype != DType::f32) return;
  const Space& space = draft.space;
  const Affine& image = draft.references[load.slot].at;
  const std::optional<std::array<Size, 2>> strides = window_strides(space, image);
  if (!strides) return;

  AxisMask images = space.outer() & ~dot.columns;
  AxisList pixels;
  Size tiles = 1;
  for (const Size stride : *strides) {
    const AxisList candidates = list_axes(images);
    const auto* const axis =
        std::ranges::find(candidates, stride, [&](int each) { return image.strides[each]; });
    if (axis == candidates.end()) return;
    pixels.push_back(*axis);
    images ^= 1U << *axis;
    tiles = tiles * ((space.extents[*axis] + tile - 1) / tile);
  }
  const Size cost = (space.count(images) * tiles * cost_of_a_tile) + cost_of_the_weights;
  if (min(space.count(space.inner) / (taps * taps), space.count(dot.columns)) <
          target.min_winograd_channels ||
      cost * 3 > space.count(space.outer() & ~dot.columns) * taps * taps * 2) {
    return;
  }
  dot.rows = space.outer() & ~dot.columns;
  draft.kernel.uses_winograd = true;
  draft.select(list_axes(images) + pixels + list_axes(dot.columns) + list_axes(space.inner));
  draft.seal();
}

}  // namespace frit::fusion
