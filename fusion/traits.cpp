#include "fusion/traits.h"

#include <algorithm>
#include <bit>

#include "fusion/rewrite/images.h"
#include "support/arithmetic.h"

namespace frit::fusion {

Traits reduction_traits(const Node& node, NodeId id, const ir::Target& target) {
  const Space& space = node.space;
  Traits traits = {.statistic_of = id};
  if (node.code == OpCode::contract &&
      find_unit(target.matrix_units, ir::compute_dtype(node.dtype)) != nullptr) {
    const AxisMask left_reused = node.inputs[0].at.broadcast_axes() & space.outer();
    const AxisMask right_reused = node.inputs[1].at.broadcast_axes() & space.outer();
    traits.is_tiled = (left_reused & ~right_reused) != 0 && (right_reused & ~left_reused) != 0;
    // A library would need halves that were widened to be stored in f32.
    const bool was_widened = node.precision == Precision::f16 || node.precision == Precision::bf16;
    traits.is_for_library =
        traits.is_tiled && !was_widened && target.library_takes(node.dtype, std::popcount(space.inner), space.count());
  }
  if (traits.is_tiled) {
    const std::optional<Convolution> convolution = Convolution::of(node, target);
    return {.is_tiled = true,
            .is_for_library = traits.is_for_library,
            .input_in_memory = convolution && convolution->is_wide ? convolution->image : none};
  }

  // A kernel with several passes cannot be split, so it must have enough parallel work as it is.
  const Size row = space.count(space.inner);
  const bool along_memory = has_bit(space.inner, space.by_stride(space.all(), node.inputs[0].at).back());
  traits.may_revisit_row =
      row <= target.max_fused_row &&
      (along_memory || row < 2 * target.min_column_chunk || node.result_count() >= target.parallel_columns);
  return traits;
}

namespace {

/// Under a guard, a load takes a test and a branch.
constexpr int cost_of_a_guard = 4;

Traits elementwise_traits(const Node& node, const Dataflow& flow, const std::vector<Traits>& known) {
  Traits traits = {.cone_cost = ir::info_of(node.code).cost};
  for (const Input& input : node.inputs) {
    if (input.kind == Input::Kind::guarded_memory) traits.cone_cost += cost_of_a_guard;
    // An overlay's pieces together are no larger than it is.
    if (!input.reads_memory() || input.kind == Input::Kind::guarded_memory) continue;
    if (input.producer != none && !flow.nodes[input.producer].must_store) {
      traits.cone_cost = std::min(traits.cone_cost + known[input.producer].cone_cost, Traits::too_costly);
      traits.cone_bytes = traits.cone_bytes + known[input.producer].cone_bytes;
    } else {
      const AxisMask unread = input.kind == Input::Kind::memory ? input.at.broadcast_axes() : 0;
      traits.cone_bytes =
          traits.cone_bytes + (node.space.count(node.space.all() & ~unread) * size_of(input.dtype));
    }
    if (input.producer != none && known[input.producer].statistic_of != none &&
        flow.nodes[input.producer].result_count() == node.result_count()) {
      traits.statistic_of = known[input.producer].statistic_of;
    }
  }
  // Nobody asks for the bytes then, and their formula would grow with the whole window.
  if (traits.cone_cost > Traits::most_recomputed) traits.cone_bytes = 0;
  return traits;
}

}  // namespace

std::vector<Traits> find_traits(const Dataflow& flow, const ir::Target& target) {
  std::vector<Traits> traits(flow.nodes.size());
  for (NodeId id = 0; id < flow.node_count(); ++id) {
    const Node& node = flow.nodes[id];
    if (node.is_dead || node.is_sequential()) continue;
    traits[id] = node.reduces() ? reduction_traits(node, id, target) : elementwise_traits(node, flow, traits);
  }
  return traits;
}

}  // namespace frit::fusion
