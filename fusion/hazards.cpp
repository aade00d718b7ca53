#include "fusion/hazards.h"

#include <algorithm>

namespace frit::fusion {
namespace {

bool collides(const Space& space, const Affine& load, DType loaded, const Affine& store, DType stored) {
  if (size_of(loaded) == size_of(stored) && load == store) return false;
  const auto [first_read, last_read] = space.bounds(load);
  const auto [first_written, last_written] = space.bounds(store);
  return first_read * size_of(loaded) < (last_written + 1) * size_of(stored) &&
         first_written * size_of(stored) < (last_read + 1) * size_of(loaded);
}

}  // namespace

bool can_share_kernel(const Dataflow& flow, const Node& node, const Placement& placement,
                      const Member& follower) {
  const Node& later = flow.nodes[follower.node];
  const auto loads_result = [&](const Input& input) {
    return input.reads_memory() && input.source == node.buffer && input.producer == none;
  };
  if (!later.in_place || later.buffer == node.buffer || std::ranges::any_of(later.inputs, loads_result)) {
    return false;
  }
  return std::ranges::none_of(node.inputs, [&](const Input& input) {
    if (!input.reads_memory() || input.source != later.buffer) return false;
    return input.kind == Input::Kind::indexed_memory || later.is_sequential() ||
           collides(follower.cluster->space, placement.pull_back(input.at), input.dtype, follower.result,
                    later.dtype);
  });
}

}  // namespace frit::fusion
