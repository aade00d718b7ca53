#include "fusion/rewrite/chain_cluster.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "fusion/lower/lower.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

class ChainCluster {
 public:
  ChainCluster(const Dataflow& flow, const std::map<NodeId, Role>& roles, const ir::Target& target)
      : flow_(flow), roles_(roles), target_(target) {}

  std::unique_ptr<Cluster> build() && {
    const NodeId first = roles_.begin()->first;
    cluster_->kind = Cluster::Kind::chain;
    cluster_->space = flow_.nodes[first].space;
    if (!add(first, Placement::identity(cluster_->space.rank())) || members_.size() != roles_.size() ||
        !connect() || !order_axes()) {
      return nullptr;
    }
    Draft trial = emit(flow_, *cluster_, target_);
    return make_softmax_online(trial) ? std::move(cluster_) : nullptr;
  }

 private:
  std::optional<Role> role_of(NodeId id) const {
    const auto found = roles_.find(id);
    return found == roles_.end() ? std::nullopt : std::optional(found->second);
  }

  auto members_in(Role role) const {
    return members_ | std::views::values |
           std::views::filter([this, role](const Member* member) { return role_of(member->node) == role; });
  }

  /// Adds a member, and those that can be reached from it.
  bool add(NodeId id, const std::optional<Placement>& placement) {
    if (!placement) return false;
    const Node& node = flow_.nodes[id];
    const Member& member = *(members_[id] = &cluster_->add(id, node, *placement));
    const auto is_waiting = [&](NodeId other) { return roles_.contains(other) && !members_.contains(other); };
    if (role_of(id) == Role::plane || role_of(id) == Role::row) {
      for (int i = 0; i < node.inputs.size(); ++i) {
        const NodeId source = node.inputs[i].producer;
        if (!is_waiting(source) || role_of(source) == Role::statistic) continue;
        if (!add(source, place_source(flow_.nodes[source], member.inputs[i]))) return false;
      }
    }
    if (role_of(id) != Role::producer && role_of(id) != Role::plane) return true;
    return std::ranges::all_of(roles_ | std::views::keys, [&](NodeId other) {
      const Node& reader = flow_.nodes[other];
      const auto* const input = std::ranges::find(reader.inputs, id, &Input::producer);
      return !is_waiting(other) || input == reader.inputs.end() ||
             add(other, place_reader(reader, input->at, member));
    });
  }

  std::optional<Placement> place_source(const Node& source, const Affine& read_at) {
    Sizes array = source.space.extents;
    if (!source.reduces()) return cluster_->locate(read_at, array);
    array.erase(array.size() - 1);
    return with_new_axis(cluster_->locate(read_at, array), source, array.size());
  }

  /// A consumer reads the plane along all its axes but one, which is its width.
  std::optional<Placement> place_reader(const Node& reader, const Affine& at, const Member& source) {
    const AxisMask width = at.broadcast_axes();
    const bool is_consumer = reader.code == OpCode::contract;
    if (is_consumer ? !std::has_single_bit(width) || (width & reader.space.inner) != 0 : width != 0)
      return std::nullopt;
    if (reader.space.count(reader.space.all() & ~width) != flow_.nodes[source.node].result_count())
      return std::nullopt;
    std::optional<Placement> placement = cluster_->locate_reader(reader.space, at, source.result);
    return is_consumer ? with_new_axis(placement, reader, last_bit(width)) : placement;
  }

  /// Gives the cluster an axis of the node that it lacks: a depth or a width.
  std::optional<Placement> with_new_axis(std::optional<Placement> placement, const Node& node, int axis) {
    // One axis stays free for the chunks of a split.
    if (!placement || cluster_->space.rank() >= ir::max_axes - 1) return std::nullopt;
    cluster_->append_axis(node.space.extents[axis]);
    placement->axes.push_back(axis);
    placement->steps.push_back(1);
    return placement;
  }

  /// Each member must read the others at its own point, and a consumer just one of them.
  bool connect() {
    for (const auto& [id, member] : members_) {
      int sources = 0;
      for (int i = 0; i < member->inputs.size(); ++i) {
        const NodeId source = flow_.nodes[id].inputs[i].producer;
        if (!roles_.contains(source)) continue;
        if (role_of(source) == Role::consumer || member->inputs[i] != members_[source]->result) return false;
        member->sources[i] = members_[source];
        ++sources;
      }
      if ((role_of(id) == Role::producer && sources != 0) || (role_of(id) == Role::consumer && sources != 1))
        return false;
    }
    return true;
  }

  /// The axes of the plane along which a product's matrices can be those of a tile with these columns.
  AxisMask possible_rows(AxisMask plane, AxisMask column) const {
    AxisMask rows = plane & ~column;
    for (const Member* producer : members_in(Role::producer)) {
      const int left = (producer->inputs[0].broadcast_axes() & column) != 0 ? 0 : 1;
      rows &= producer->inputs[1 - left].broadcast_axes();
    }
    for (const Member* consumer : members_in(Role::consumer)) {
      const AxisMask unread = consumer->inputs[consumer->sources[0] != nullptr ? 1 : 0].broadcast_axes();
      const AxisMask folded = consumer->folded_axes();
      rows &= folded == column ? unread : ((unread & column) != 0 ? folded : 0);
    }
    return rows;
  }

  /// Storing the plane would let its products use the largest tiles, and all threads. So it has to be far
  /// larger than their matrices, lie along its columns as the tensors that it meets do, and not be a thin
  /// strip if one thread takes all its rows.
  bool pays_without_softmax(const Affine& plane, AxisMask row, int column, AxisMask folded,
                            Size longest_side) const {
    const Size rows = cluster_->space.count(row);
    const Size columns = cluster_->space.extents[column];
    // Sums beyond the first class of width take most of a GPU's registers, so more has to be gained.
    const int least_ratio = longest_side <= target_.width_classes.front() ? 2 : 8;
    return min(rows, columns) >= least_ratio * longest_side && plane.strides[column] == 1 &&
           ((folded & row) == 0 || rows <= 8 * columns);
  }

  /// Puts the axes in the order of batches, rows, columns, and then depths and widths.
  bool order_axes() {
    Space& space = cluster_->space;
    const Member& first = *members_.begin()->second;
    const AxisMask plane = space.all() & ~first.result.broadcast_axes();
    AxisMask folded = 0;
    Size longest_side = 0;
    for (const auto& [id, member] : members_) {
      if (!flow_.nodes[id].reduces()) continue;
      const AxisMask own = member->folded_axes();
      const bool is_like_first =
          ir::compute_dtype(flow_.nodes[id].dtype) == ir::compute_dtype(flow_.nodes[first.node].dtype);
      if (!is_like_first || !std::has_single_bit(own)) return false;
      folded |= own & plane;
      for (const int axis : list_axes((own | ~member->result.broadcast_axes()) & space.all() & ~plane)) {
        longest_side = max(longest_side, space.extents[axis]);
      }
    }
    if (folded == 0 || longest_side > target_.width_classes.back()) return false;
    const int column = space.by_stride(folded, first.result).back();
    const auto has_a_left_input = [&](const Member* producer) {
      return has_bit(producer->inputs[0].broadcast_axes() | producer->inputs[1].broadcast_axes(), column);
    };
    const auto is_a_matrix = [&](const Member* consumer) {
      return (consumer->inputs[consumer->sources[0] != nullptr ? 1 : 0].broadcast_axes() &
              ~consumer->result.broadcast_axes() & ~plane) == 0;
    };
    if (!std::ranges::all_of(members_in(Role::producer), has_a_left_input) ||
        !std::ranges::all_of(members_in(Role::consumer), is_a_matrix)) {
      return false;
    }

    const AxisMask rows = possible_rows(plane, 1U << column);
    AxisMask row = rows == 0 ? 0 : 1U << space.longest_axis(rows);
    if (members_in(Role::statistic).empty()) {
      if (!pays_without_softmax(first.result, row, column, folded, longest_side)) return false;
    } else if (!std::has_single_bit(folded)) {
      return false;
    } else if (space.count(row) <= target_.max_flat_rows) {
      row = 0;
    }
    const AxisMask batches = plane & ~row & ~(1U << column);
    space.inner = space.all() & ~batches & ~row;
    cluster_->fixed_rank = space.rank() - std::popcount(batches);
    cluster_->has_parallel_rows = (row & ~folded) != 0;
    cluster_->select(list_axes(batches) + list_axes(row) + AxisList{column} +
                     list_axes(space.all() & ~plane));
    return true;
  }

  const Dataflow& flow_;
  const std::map<NodeId, Role>& roles_;
  const ir::Target& target_;
  std::unique_ptr<Cluster> cluster_ = std::make_unique<Cluster>();
  std::map<NodeId, Member*> members_;
};

}  // namespace

std::unique_ptr<Cluster> cluster_chain(const Dataflow& flow, const std::map<NodeId, Role>& roles,
                                       const ir::Target& target) {
  return ChainCluster(flow, roles, target).build();
}

}  // namespace frit::fusion
