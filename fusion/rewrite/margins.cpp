#include "fusion/rewrite/margins.h"

#include <algorithm>

#include "fusion/rewrite/assembly.h"
#include "fusion/rewrite/edit.h"

namespace frit::fusion {
namespace {

/// Each axis takes a launch, which has to spare more than it costs.
constexpr int min_spared_bytes = 32 << 10;

/// The elements on either side of a box along one axis, as a node's space and result. Both sides are as wide
/// as the wider, since the box is written afterwards.
std::optional<std::pair<Space, Affine>> margins_along(const Box& box, int axis) {
  const Size room = box.array.extents[axis];
  const Size before = box.start[axis];
  const Size after = room - before - box.extents[axis];
  const Size width = max(before, after);
  if (width * 2 > room) return std::nullopt;

  Space space = box.array;
  Affine at = space.row_major(space.all());
  for (int outer = 0; outer < axis; ++outer) {
    space.extents[outer] = box.extents[outer];
    at.offset = at.offset + (box.start[outer] * at.strides[outer]);
  }
  space.extents[axis] = width;
  const Size far_side = (room - width) * at.strides[axis];
  if (before == 0) {
    at.offset = at.offset + far_side;
  } else if (after != 0) {
    space.extents.push_back(2);
    at.strides.push_back(far_side);
  }
  return std::pair(space, at);
}

/// Nothing if the fill has to stay whole.
std::vector<Node> margins_of(const Node& fill, const Box& box) {
  std::vector<Node> margins;
  for (int axis = 0; axis < box.array.rank(); ++axis) {
    if (box.extents[axis] == box.array.extents[axis]) continue;
    const auto sides = margins_along(box, axis);
    if (!sides) return {};
    Node margin = {.op = fill.op, .dtype = fill.dtype, .inputs = fill.inputs, .in_place = true};
    std::tie(margin.space, margin.result) = *sides;
    margin.inputs[0].at = margin.space.row_major(0);
    margin.is_temporary = true;
    margins.push_back(std::move(margin));
  }
  return margins;
}

}  // namespace

void trim_fills_to_margins(Dataflow& flow) {
  if (std::ranges::none_of(flow.buffers, [](const Buffer& each) { return each.interleaving.has_value(); }))
    return;
  Edit edit(flow);
  for (const auto& [id, assembly] : find_assemblies(flow)) {
    Buffer& buffer = flow.buffers[id];
    if (!buffer.interleaving || !assembly.is_regular || assembly.writes.size() != 1 ||
        assembly.fill == none || !flow.nodes[assembly.fill].is_fill()) {
      continue;
    }
    const Node& write = flow.nodes[assembly.writes[0]];
    if (write.space.count() * size_of(write.dtype) < min_spared_bytes) continue;
    const std::optional<Box> box = Box::of(write.space, write.result, buffer.bytes / size_of(write.dtype));
    const std::vector<Node> margins = box ? margins_of(flow.nodes[assembly.fill], *box) : std::vector<Node>();
    if (margins.empty()) continue;
    for (const Node& margin : margins) flow.append(margin, id, margin.result);
    edit.replace(assembly.fill);
    buffer.is_blank = true;
  }
  std::move(edit).apply();
}

}  // namespace frit::fusion
