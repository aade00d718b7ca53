#include "fusion/lower/lower.h"

#include <algorithm>

#include "ir/chain.h"
#include "ir/slices.h"

namespace frit::fusion {
namespace {

/// 0 if none holds.
int first_class_for(Size size, std::span<const int> classes) {
  const auto bound = std::ranges::find_if(classes, [&](int limit) { return size <= limit; });
  return bound == classes.end() ? 0 : *bound;
}

void offer_packing(Draft& draft, const ir::Target& target) {
  const ir::ValueId dot = ir::first_reduction(draft.kernel);
  const ir::DotInput right(draft.kernel, dot, 1);
  const ir::Instruction& load = draft.kernel.code[right.value];
  const ir::Instruction& product = draft.kernel.code[dot];
  const bool keeps_its_dtype =
      load.dtype == product.dtype ||
      find_unit(target.matrix_units, product.dtype, ir::input_dtypes(draft.kernel, product)) != nullptr;
  if (!load.is_plain_load() || !keeps_its_dtype || !std::has_single_bit(right.across)) return;
  const Affine& at = draft.references[load.slot].at;
  if ((draft.space.all() & ~at.broadcast_axes()) != (right.across | right.depth) ||
      draft.space.overlapping_axes(at) != 0) {
    return;
  }
  draft.scalars.emplace_back();
  draft.kernel.takes_packed = true;
  draft.seal();
}

void set_bounds(Draft& draft, const ir::Target& target) {
  ir::Kernel& kernel = draft.kernel;
  if (kernel.form == ir::Form::rows) {
    kernel.row_bound = first_class_for(draft.space.count(draft.space.inner), target.row_classes);
  }
  if (kernel.form != ir::Form::chain) return;
  // Longer loops take a tile at a time anyway, so they need no kernels of their own.
  const int bound = first_class_for(draft.space.extents[kernel.outer_rank], target.row_classes);
  kernel.row_bound = bound <= ir::Chain::least_tile ? bound : 0;
  Size widest = 1;
  const ir::Chain chain(kernel);
  for (const ir::ValueId id : chain.producers)
    widest = max(widest, draft.space.count(kernel.code[id].folded));
  for (const ir::ValueId id : chain.consumers)
    widest = max(widest, draft.space.count(kernel.code[id].columns));
  kernel.width_bound = first_class_for(widest, target.width_classes);
}

void mark_shuffled_loads(Draft& draft) {
  ir::Kernel& kernel = draft.kernel;
  const int lane_axis = (kernel.form == ir::Form::rows ? kernel.rank() : kernel.outer_rank) - 1;
  if (kernel.form > ir::Form::columns || lane_axis < 0) return;
  for (const ir::Instruction& load : kernel.code) {
    if (!load.is_plain_load() || kernel.accesses[load.slot].strides[lane_axis] != ir::Stride::any) continue;
    const Size stride = draft.references[load.slot].at.strides[lane_axis];
    ir::Stride& known = kernel.accesses[load.slot].strides[lane_axis];
    if (stride == 2) known = ir::Stride::two;
    if (stride == -1) known = ir::Stride::minus_one;
  }
}

std::vector<Draft> lower_sort(Dataflow& flow, const Cluster& cluster, const ir::Target& target) {
  const Node& node = flow.nodes[cluster.members.front()->node];
  const Input& keys = node.inputs[0];
  const Sort sort = {node.space,
                     node.kept,
                     {Reference::Kind::load, keys.source, keys.dtype, keys.at},
                     {Reference::Kind::store, node.buffer, node.dtype, node.result, true,
                      node.is_temporary ? none : node.op}};
  return draft_sort(sort, {.ops = {node.op}, .reason = cluster.reason}, target, flow);
}

}  // namespace

std::vector<Draft> lower(Dataflow& flow, const Cluster& cluster, const ir::Target& target) {
  if (cluster.kind == Cluster::Kind::sort) return lower_sort(flow, cluster, target);
  Draft whole = emit(flow, cluster, target);
  std::vector<Draft> arranged;
  if (cluster.kind == Cluster::Kind::chain) {
    make_softmax_online(whole);  // The chain was only formed since this succeeds.
    mark_visible_tiles(whole);
    arranged = arrange_chain(std::move(whole), target);
  } else {
    whole.prune();
    arrange_axes(whole, cluster.kind);
    if (cluster.kind == Cluster::Kind::sequential) return spread_sequence(std::move(whole), target, flow);
    if (cluster.kind == Cluster::Kind::segments) {
      cut_into_segments(whole, flow.nodes[cluster.members.front()->node]);
      return {std::move(whole)};
    }
    choose_tile(whole, target);
    arranged.push_back(std::move(whole));
  }
  std::vector<Draft> kernels;
  for (Draft& each : arranged) {
    for (Draft& draft : split_loop(std::move(each), target, flow)) {
      set_bounds(draft, target);
      if (target.max_window_points > 0) mark_sliding_window(draft, target);
      if (target.packs_weights && draft.kernel.form == ir::Form::contraction) offer_packing(draft, target);
      if (target.min_winograd_channels > 0 && draft.kernel.takes_packed) choose_winograd(draft, target);
      if (target.shuffles_lanes) mark_shuffled_loads(draft);
      kernels.push_back(std::move(draft));
    }
  }
  return kernels;
}

}  // namespace frit::fusion
