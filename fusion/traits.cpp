#include "fusion/traits.h"

#include <algorithm>

#include "fusion/library.h"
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
  }
  if (traits.is_tiled) {
    const std::optional<Convolution> convolution = Convolution::of(node, target);
    return {.is_tiled = true,
            .is_for_library = library_takes(node, target),
            .inputs_in_memory = convolution && convolution->is_wide ? 1U << convolution->image : 0};
  }

  // A kernel with several passes cannot be split, so it must have enough parallel work as it is.
  const Size row = space.count(space.inner);
  const bool along_memory = has_bit(space.inner, space.by_stride(space.all(), node.inputs[0].at).back());
  const std::int64_t enough = along_memory ? target.min_fused_rows : target.parallel_columns;
  const std::int64_t chunk = along_memory ? target.min_row_chunk : target.min_column_chunk;
  traits.may_revisit_row =
      row <= target.max_fused_row && (enough == 1 || row < 2 * chunk || node.result_count() >= enough);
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

/// An input that was widened is loaded narrow. One that several tiles read is stored, and not computed in
/// each.
void keep_inputs_narrow(const Dataflow& flow, NodeId product, const ir::Target& target,
                        std::span<Traits> traits) {
  const Node& node = flow.nodes[product];
  for (const int side : {0, 1}) {
    NodeId reader = product;
    int which = side;
    if (const NodeId cast = node.inputs[side].producer; cast != none && flow.nodes[cast].widens()) {
      traits[cast].cone_cost = ir::info_of(OpCode::cast).cost;
      traits[cast].cone_bytes = 0;
      reader = cast;
      which = 0;
    }
    if (size_of(flow.nodes[reader].inputs[which].dtype) < 4 &&
        node.space.count(node.inputs[side].at.broadcast_axes()) > target.product_tiles.front().rows) {
      traits[reader].inputs_in_memory |= 1U << which;
    }
  }
}

}  // namespace

std::vector<Traits> find_traits(const Dataflow& flow, const ir::Target& target) {
  std::vector<Traits> traits(flow.nodes.size());
  for (NodeId id = 0; id < flow.node_count(); ++id) {
    const Node& node = flow.nodes[id];
    if (node.is_dead || node.is_sequential()) continue;
    traits[id] = node.reduces() ? reduction_traits(node, id, target) : elementwise_traits(node, flow, traits);
    if (target.has_tensor_cores && traits[id].is_tiled && !traits[id].is_for_library)
      keep_inputs_narrow(flow, id, target, traits);
  }
  mark_library_calls(flow, traits);
  return traits;
}

}  // namespace frit::fusion
