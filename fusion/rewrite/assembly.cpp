#include "fusion/rewrite/assembly.h"

#include <limits>

namespace frit::fusion {

std::map<BufferId, Assembly> find_assemblies(const Dataflow& flow) {
  std::map<BufferId, Assembly> assemblies;
  std::vector<NodeId> makers(flow.buffers.size(), none);
  std::vector<bool> is_read(flow.buffers.size());
  for (NodeId id = 0; id < flow.node_count(); ++id) {
    const Node& node = flow.nodes[id];
    if (node.is_dead) continue;
    for (const Input& input : node.inputs) {
      if (!input.reads_memory()) continue;
      is_read[input.source] = true;
      if (const auto known = assemblies.find(input.source); known != assemblies.end())
        known->second.readers.push_back(id);
    }
    if (!node.in_place) {
      makers[node.buffer] = id;
      continue;
    }
    Assembly& assembly = assemblies.try_emplace(node.buffer, Assembly{makers[node.buffer]}).first->second;
    assembly.writes.push_back(id);
    assembly.is_regular &=
        !is_read[node.buffer] && !node.is_sequential() && node.inputs[0].dtype == node.dtype &&
        node.dtype == flow.nodes[assembly.fill != none ? assembly.fill : assembly.writes[0]].dtype;
  }
  return assemblies;
}

std::optional<Box> Box::of(const Space& space, const Affine& at, Size elements) {
  Box box = {.extents = space.extents};
  Sizes strides = at.strides;
  if (strides.empty() || strides.back() != 1) {
    strides.push_back(1);
    box.extents.push_back(1);
  }
  Size rest = at.offset;
  for (int axis = 0; axis < strides.size(); ++axis) {
    const Size span = axis == 0 ? elements : strides[axis - 1];
    if (strides[axis] < 1 || span % strides[axis] != 0) return std::nullopt;
    box.array.extents.push_back(span / strides[axis]);
    box.start.push_back(rest / strides[axis]);
    rest = rest % strides[axis];
    const Size room = box.array.extents.back();
    if (box.start.back() + box.extents[axis] > room || room > std::numeric_limits<std::int32_t>::max()) {
      return std::nullopt;
    }
  }
  return box;
}

Affine Box::extended(Affine at) const {
  while (at.strides.size() < array.rank()) at.strides.push_back(0);
  for (int axis = 0; axis < array.rank(); ++axis) at.offset = at.offset - (start[axis] * at.strides[axis]);
  return at;
}

std::vector<Range> Box::guard() const {
  std::vector<Range> ranges;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (extents[axis] != array.extents[axis])
      ranges.push_back({extended(array.row_major(1U << axis)), extents[axis]});
  }
  return ranges;
}

}  // namespace frit::fusion
