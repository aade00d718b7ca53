#include "fusion/cluster.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

/// The extents of a space in the order of a dense key's strides: the array that the key is a position in.
Sizes array_of(const Space& space, const Affine& key) {
  Sizes array;
  for (const int axis : space.by_stride(space.all(), key)) array.push_back(space.extents[axis]);
  return array;
}

bool stays_inside(const Placement& placement, const Space& space, const Sizes& array) {
  // The whole position is inside the array, so the first coordinate is if the others are.
  for (int target = 1; target < array.size(); ++target) {
    Affine coordinate = {placement.start[target]};
    for (int axis = 0; axis < space.rank(); ++axis) {
      coordinate.strides.push_back(placement.axes[axis] == target ? placement.steps[axis] : 0);
    }
    const auto [least, greatest] = space.bounds(coordinate);
    if (least < 0 || greatest >= array[target]) return false;
  }
  return true;
}

}  // namespace

AxisMask Member::axes() const {
  AxisMask unused = result.broadcast_axes();
  for (const Affine& input : inputs) unused &= input.broadcast_axes();
  return low_bits(result.strides.size()) & ~unused;
}

Placement Placement::identity(int rank) {
  return {Sizes(rank, 0), list_axes(low_bits(rank)), Sizes(rank, 1)};
}

Affine Placement::pull_back(const Affine& at) const {
  Affine pulled = {at.offset};
  for (int axis = 0; axis < start.size(); ++axis) {
    pulled.offset = pulled.offset + (start[axis] * at.strides[axis]);
  }
  for (int axis = 0; axis < axes.size(); ++axis) {
    pulled.strides.push_back(axes[axis] == none ? 0 : steps[axis] * at.strides[axes[axis]]);
  }
  return pulled;
}

Member& Cluster::add(NodeId id, const Node& node, const Placement& placement) {
  Member& member = *members.emplace_back(std::make_unique<Member>());
  member.node = id;
  member.cluster = this;
  member.result = placement.pull_back(node.result);
  for (const Input& input : node.inputs) member.inputs.push_back(placement.pull_back(input.at));
  for (const Range& range : node.guard) member.guard.push_back(placement.pull_back(range.index));
  return member;
}

std::vector<Affine*> Cluster::affines() {
  std::vector<Affine*> all;
  for (const auto& member : members) {
    all.push_back(&member->result);
    for (Affine& input : member->inputs) all.push_back(&input);
    for (Affine& index : member->guard) all.push_back(&index);
  }
  return all;
}

void Cluster::append_inner_axes(const Space& reduction) {
  for (const int axis : list_axes(reduction.inner)) append_axis(reduction.extents[axis]);
}

void Cluster::drop_inner_axes() {
  if (space.inner == 0) return;
  space.select(list_axes(space.all() & ~members.front()->result.broadcast_axes()), affines());
  space.inner = 0;
}

std::optional<Placement> Cluster::locate(Affine at, const Sizes& array) {
  return locate_and_follow(at, array);
}

bool Cluster::may_split(int axis, Size factor) const {
  constexpr int rows_of_a_tile = 48;
  // One axis stays free for the chunks of a split reduction.
  if (space.extents[axis] % factor != 0 || space.rank() >= ir::max_axes - 1) return false;
  const int first_fixed = space.rank() - fixed_rank;
  return axis < first_fixed || (axis == first_fixed && has_parallel_rows && factor >= rows_of_a_tile);
}

std::optional<Placement> Cluster::locate_and_follow(Affine& at, const Sizes& array) {
  const Space target = {array};
  const Sizes pitches = target.row_major(target.all()).strides;
  Placement placement;
  while (placement.axes.size() < space.rank()) {
    const int axis = placement.axes.size();
    const Size stride = abs(at.strides[axis]);
    int along = none;
    Size step = 0;
    if (stride != 0) {
      along = static_cast<int>(std::ranges::find_if(pitches, [&](Size pitch) { return pitch <= stride; }) -
                               pitches.begin());
      if (stride % pitches[along] != 0) return std::nullopt;
      step = stride / pitches[along];
    }
    if (along > 0 && (space.extents[axis] - 1) * step >= array[along]) {
      const Size factor = array[along] / step;
      if (array[along] % step != 0 || !may_split(axis, factor)) return std::nullopt;
      std::vector<Affine*> all = affines();
      all.push_back(&at);
      space.split(axis, factor, all);
      continue;
    }
    placement.axes.push_back(along);
    placement.steps.push_back(at.strides[axis] < 0 ? 0 - step : step);
  }
  Size rest = at.offset;
  for (const Size pitch : pitches) {
    placement.start.push_back(rest / pitch);
    rest = rest % pitch;
  }
  if (!stays_inside(placement, space, array)) return std::nullopt;
  return placement;
}

std::optional<Placement> Cluster::locate_reader(const Space& reader, const Affine& read_at,
                                                const Affine& result) {
  const AxisList order = reader.by_stride(reader.all() & ~read_at.broadcast_axes(), read_at);
  Sizes array;
  for (const int axis : order) array.push_back(reader.extents[axis]);
  if (read_at.offset != 0 || !reader.is_dense(read_at) || reader.bounds(read_at).first != 0)
    return std::nullopt;
  std::optional<Placement> placement = locate(result, array);
  if (!placement) return placement;
  placement->start = Sizes(reader.rank(), 0);
  for (int& axis : placement->axes) axis = axis == none ? none : order[axis];
  return placement;
}

void Cluster::absorb(Cluster& other, const Placement& placement) {
  for (Affine* at : other.affines()) *at = placement.pull_back(*at);
  take_members(other);
}

bool Cluster::absorb(Cluster& other, Affine own_key, Affine other_key) {
  own_key.offset = other_key.offset = 0;
  const auto runs_forwards = [](const Affine& key) {
    return std::ranges::all_of(key.strides, [](Size stride) { return stride > 0; });
  };
  if (!runs_forwards(own_key) || !runs_forwards(other_key) ||
      !other.locate_and_follow(other_key, array_of(space, own_key)) ||
      !locate_and_follow(own_key, array_of(other.space, other_key))) {
    return false;
  }

  // Each side is now split wherever the other is, so the axes pair off by stride.
  AxisList order;
  AxisMask other_inner = 0;
  for (int axis = 0; axis < space.rank(); ++axis) {
    order.push_back(static_cast<int>(std::ranges::find(other_key.strides, own_key.strides[axis]) -
                                     other_key.strides.begin()));
    if (has_bit(other.space.inner, order.back())) other_inner |= 1U << axis;
  }
  if (space.inner != 0 && other_inner != 0 && space.inner != other_inner) return false;

  other.space.select(order, other.affines());
  space.inner |= other_inner;
  take_members(other);
  return true;
}

void Cluster::take_members(Cluster& other) {
  for (auto& member : other.members) {
    member->cluster = this;
    members.push_back(std::move(member));
  }
  other.members.clear();
}

}  // namespace frit::fusion
