#include "fusion/fit.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

// The cone costs up to which a node is computed again rather than stored and loaded.
constexpr int cheap_under_broadcast = 4;
constexpr int cheap = 12;
/// A mask that is stored would be as large as the plane that its chain does without.
constexpr int cheap_in_a_chain = 24;

constexpr Refusal repeated = "its reader would compute each element many times";
constexpr Refusal not_covered = "its reader needs only a part of it, or some parts twice";

}  // namespace

bool Use::covers(const Node& node) const {
  const Space& space = cluster().space;
  return space.count(space.all() & ~at().broadcast_axes()) == node.result_count() && space.is_dense(at());
}

Affine Use::position_in(const Node& node) const {
  Affine position = at();
  if (!node.reduces()) return position;
  const Space& space = cluster().space;
  const Size row = node.space.count(node.space.inner);
  const Affine within_row = space.row_major(space.inner);
  position.offset = position.offset * row;
  for (int axis = 0; axis < space.rank(); ++axis) {
    position.strides[axis] = (position.strides[axis] * row) + within_row.strides[axis];
  }
  return position;
}

bool Fitter::is_worth_repeating(NodeId id) const {
  const Traits& traits = traits_[id];
  if (traits.cone_cost > Traits::most_recomputed) return false;
  const Size bytes = flow_.buffers[flow_.nodes[id].buffer].bytes;
  return traits.cone_cost <= cheap ? traits.cone_bytes * 2 <= bytes * 3 : traits.cone_bytes * 8 <= bytes;
}

Refusal Fitter::fit(NodeId id, const Use& use, std::span<const Use> all_uses, bool is_stored) const {
  return flow_.nodes[id].reduces() ? fit_reduction(id, use, all_uses) : fit_elementwise(id, use, is_stored);
}

Refusal Fitter::fit_elementwise(NodeId id, const Use& use, bool is_stored) const {
  const Node& node = flow_.nodes[id];
  Space& space = use.cluster().space;
  const AxisMask broadcast = use.at().broadcast_axes();
  const bool is_whole = use.covers(node);
  // Every index is checked, whichever results are used.
  if (!is_whole && (is_stored || node.code == OpCode::gather || node.code == OpCode::index_offset))
    return not_covered;

  if (has_bit(traits_[use.reader->node].inputs_in_memory, use.input)) return repeated;

  if (use.cluster().kind == Cluster::Kind::sealed) return {};  // It is part of the library's call.
  if (use.cluster().kind == Cluster::Kind::chain) {
    // Each value is computed over its reader's own axes, which are never all of them.
    const bool repeats = !is_whole || (broadcast & use.reader->axes()) != 0;
    if (is_stored) return "a chain stores only what follows from its loop";
    return repeats && traits_[id].cone_cost > cheap_in_a_chain ? repeated : Refusal();
  }

  const NodeId statistic = traits_[id].statistic_of;
  if (is_whole && statistic != none && can_take_rows(use, statistic)) space.inner = broadcast;
  const bool repeats = (broadcast != 0 && broadcast != space.inner) ||
                       (!is_whole && space.count(space.all() & ~broadcast) > node.result_count());
  // A tiled contraction computes its inputs once for a whole tile.
  const int budget = use.cluster().kind == Cluster::Kind::tiled ? cheap : cheap_under_broadcast;
  return repeats && (is_stored || traits_[id].cone_cost > budget) ? repeated : Refusal();
}

/// Whether a kernel with no inner axes can take those that `use` broadcasts as the rows of a reduction.
bool Fitter::can_take_rows(const Use& use, NodeId reduction) const {
  const Space& space = use.cluster().space;
  const Space& reduced = flow_.nodes[reduction].space;
  return use.cluster().kind == Cluster::Kind::open && space.inner == 0 &&
         traits_[reduction].may_revisit_row &&
         space.count(use.at().broadcast_axes()) == reduced.count(reduced.inner);
}

Refusal Fitter::fit_reduction(NodeId id, const Use& use, std::span<const Use> all_uses) const {
  const Node& node = flow_.nodes[id];
  Cluster& cluster = use.cluster();
  const AxisMask broadcast = use.at().broadcast_axes();
  if (!use.covers(node)) return not_covered;
  if (cluster.kind != Cluster::Kind::open && cluster.kind != Cluster::Kind::sealed)
    return "its reader has a contraction, scan or scatter already";
  if (cluster.space.inner == 0 && broadcast == 0) {
    if (cluster.space.rank() + list_axes(node.space.inner).size() >= ir::max_axes) {
      return "there are too many axes";
    }
    cluster.append_inner_axes(node.space);
    return {};
  }
  if (traits_[id].is_tiled) return "a tile of the contraction does not hold the rows that its reader needs";
  if (can_take_rows(use, id)) cluster.space.inner = broadcast;
  if (cluster.space.inner != 0 && (broadcast != cluster.space.inner ||
                                   cluster.space.count(broadcast) != node.space.count(node.space.inner))) {
    return "its reader reduces other axes";
  }
  const auto revisits_row = [&](const Use& other) {
    return use.is_like(other) && feeds_inner_axes(*other.reader);
  };
  if (cluster.space.inner == 0 ||
      (!traits_[id].may_revisit_row && std::ranges::any_of(all_uses, revisits_row))) {
    return "its reader broadcasts it along other axes, or along rows that are too long to keep";
  }
  return {};
}

bool Fitter::feeds_inner_axes(const Member& member) const {
  const Cluster& cluster = *member.cluster;
  // Readers are always older members than their sources.
  std::vector<const Member*> reached = {&member};
  for (std::size_t i = cluster.members.size(); i-- > 0;) {
    const Member& reader = *cluster.members[i];
    if (std::ranges::find_first_of(reader.sources, reached) != reader.sources.end()) {
      reached.push_back(&reader);
    }
  }
  return std::ranges::any_of(reached, [&](const Member* each) {
    return flow_.nodes[each->node].reduces() || (cluster.space.inner & ~each->result.broadcast_axes()) != 0;
  });
}

}  // namespace frit::fusion
