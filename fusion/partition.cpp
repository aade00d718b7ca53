#include "fusion/partition.h"

#include <algorithm>

#include "fusion/fit.h"
#include "fusion/group_order.h"
#include "fusion/hazards.h"

namespace frit::fusion {
namespace {

/// Compile time grows faster than the kernel.
constexpr std::size_t max_members = 256;

/// Numbers the points of a space: by `at` where it varies, and beyond that along the axes that it broadcasts.
Affine number_points(const Space& space, Affine at) {
  const AxisMask broadcast = at.broadcast_axes();
  const Affine repeats = space.row_major(broadcast);
  const Size pitch = space.count(space.all() & ~broadcast);
  for (const int axis : list_axes(broadcast)) at.strides[axis] = repeats.strides[axis] * pitch;
  return at;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const ir::Target& target, bool fuse)
      : graph_(graph),
        traits_(find_traits(graph, target)),
        fitter_(graph, traits_),
        fuse_(fuse),
        uses_(graph.nodes.size()),
        members_(graph.nodes.size()) {}

  std::vector<std::unique_ptr<Group>> run() && {
    for (placing_ = graph_.node_count() - 1; placing_ >= 0; --placing_) {
      if (!graph_.nodes[placing_].is_dead) place(placing_);
    }
    merge_readers_of_memory();
    std::vector<std::unique_ptr<Group>> kernels;
    for (const int number : std::move(order_).sequence()) {
      if (!groups_[number]->members.empty()) kernels.push_back(std::move(groups_[number]));
    }
    return kernels;
  }

 private:
  void place(NodeId id) {
    const Node& node = graph_.nodes[id];
    std::vector<Use>& uses = uses_[id];
    for (std::size_t i = 1; i < uses.size(); ++i) {
      if (uses[0].covers(node) && uses[i].covers(node)) try_merge(uses[0], uses[i]);
    }
    if (!node.must_store && fitter_.is_worth_repeating(id)) {
      for (std::size_t i = 0; i < uses.size();) {
        if (!try_join(id, uses[i], false).empty()) ++i;
      }
      if (uses.empty()) return;
    }

    Refusal refusal = node.followers.empty() ? "its result is kept, and nothing later in the window reads it"
                                             : "later ops use its result through memory";
    // The last use in the list is the first in the program, which the others are most likely to follow.
    for (int i = static_cast<int>(uses.size()) - 1; i >= 0; --i) {
      const Use use = uses[i];
      const bool serves_all = std::ranges::all_of(uses, [&](const Use& other) { return use.is_like(other); });
      refusal = try_join(id, use, node.must_store || !serves_all);
      if (refusal.empty()) return;
    }
    start_group(id, refusal);
  }

  void start_group(NodeId id, Refusal reason) {
    const Node& node = graph_.nodes[id];
    Group& group = *groups_.emplace_back(std::make_unique<Group>());
    group.number = static_cast<int>(groups_.size()) - 1;
    group.space = node.space;
    group.reason = reason;
    order_.add_group();
    const int rank = node.space.rank();
    admit(group.add(id, node, {Sizes(rank, 0), list_axes(node.space.all()), Sizes(rank, 1)}), true);
  }

  /// Completes a new member: orders its kernel before all that wait for it, and passes its inputs on as uses.
  void admit(Member& member, bool is_stored) {
    const Node& node = graph_.nodes[member.node];
    Group& group = *member.group;
    member.is_stored = is_stored;
    if (node.is_sequential()) group.kind = Group::Kind::sequential;
    if (traits_[member.node].is_tiled) group.kind = Group::Kind::tiled;
    if (traits_[member.node].is_for_library) group.kind = Group::Kind::sealed;
    for (const Group* later : waiting_groups(member.node, is_stored)) {
      order_.require(group.number, later->number);
    }
    members_[member.node].push_back(&member);
    for (int i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i].producer != none) uses_[node.inputs[i].producer].push_back({&member, i});
    }
  }

  std::vector<const Group*> waiting_groups(NodeId id, bool is_stored) const {
    std::vector<const Group*> groups;
    for (const NodeId follower : graph_.nodes[id].followers) {
      for (const Member* member : members_[follower]) groups.push_back(member->group);
    }
    if (!is_stored) return groups;
    for (const Use& use : uses_[id]) groups.push_back(&use.group());
    return groups;
  }

  /// Computes the node in the kernel of `use`, and strikes off the uses that this serves.
  Refusal try_join(NodeId id, const Use use, bool is_stored) {
    const Node& node = graph_.nodes[id];
    Group& group = use.group();
    if (const Refusal refusal = check_order(id, use, is_stored); !refusal.empty()) return refusal;

    const AxisMask was_inner = group.space.inner;
    Refusal refusal = fitter_.fit(id, use, uses_[id], is_stored);
    const auto placement =
        refusal.empty() ? group.locate(use.position_in(node), node.space.extents) : std::nullopt;
    if (refusal.empty()) {
      refusal =
          placement ? check_hazards(node, group, *placement) : "its reader's view is not affine in its axes";
    }
    if (!placement || !refusal.empty()) {
      // Axes that were split may stay so: they are joined again when the kernel is lowered.
      if (was_inner == 0) group.drop_inner_axes();
      return refusal;
    }

    Member& member = group.add(id, node, *placement);
    std::erase_if(uses_[id], [&](const Use& other) {
      if (!use.is_like(other)) return false;
      other.reader->sources[other.input] = &member;
      return true;
    });
    admit(member, is_stored);
    return {};
  }

  Refusal check_order(NodeId id, const Use& use, bool is_stored) const {
    const Node& node = graph_.nodes[id];
    const Group& group = use.group();
    const bool is_same_op = node.op == graph_.nodes[use.reader->node].op;
    if (!fuse_ && !is_same_op) return "fusion is off";
    if (node.is_sequential()) return "a scan runs in order along its axis";
    if (traits_[id].is_for_library || group.kind == Group::Kind::sealed) {
      return "a library runs the contraction";
    }
    if (group.members.size() >= max_members) return "the kernel that reads it is full";
    if (holds_too_much({&group}, is_stored ? node.buffer : none)) {
      return "the kernel that reads it keeps enough memory in use";
    }
    for (const Group* waiting : waiting_groups(id, is_stored)) {
      if (order_.may_precede(waiting->number, group.number)) {
        return "another kernel must run between it and its reader";
      }
    }
    const auto reads_otherwise = [&](const Use& other) {
      return &other.group() == &group && !use.is_like(other);
    };
    if (is_stored && std::ranges::any_of(uses_[id], reads_otherwise)) {
      return "one kernel reads it through several views";
    }
    return {};
  }

  /// All that a kernel touches is in memory at once, though the program may have dropped each value before it
  /// made the next. Says whether that is too much for those groups as one kernel, with one more buffer.
  bool holds_too_much(std::initializer_list<const Group*> groups, BufferId added) const {
    std::vector<std::pair<std::int64_t, BufferId>> held;
    const auto hold = [&](BufferId id) {
      if (id != none && graph_.buffers[id].is_short_lived())
        held.emplace_back(graph_.buffers[id].bytes.hint(), id);
    };
    hold(added);
    for (const Group* group : groups) {
      for (const auto& member : group->members) {
        const Node& node = graph_.nodes[member->node];
        if (member->is_stored) hold(node.buffer);
        for (int i = 0; i < node.inputs.size(); ++i) {
          // A producer that has not been placed may yet join.
          const Input& input = node.inputs[i];
          const bool is_settled = input.producer == none || input.producer > placing_;
          if (input.reads_memory() && member->sources[i] == nullptr && is_settled) hold(input.source);
        }
      }
    }
    std::ranges::sort(held, std::greater());
    held.erase(std::ranges::unique(held).begin(), held.end());
    return std::ssize(held) > Buffer::max_large_at_once &&
           graph_.buffers[held[Buffer::max_large_at_once].second].bytes > Buffer::small_bytes;
  }

  Refusal check_hazards(const Node& node, const Group& group, const Placement& placement) const {
    for (const NodeId follower : node.followers) {
      for (const Member* member : members_[follower]) {
        if (member->group == &group && !can_share_kernel(graph_, node, placement, *member)) {
          return "its reader overwrites what it reads, or uses it through memory too";
        }
      }
    }
    return {};
  }

  /// Merges two independent kernels that read the same elements, each once.
  bool try_merge(const Use& first, const Use& second) {
    Group& kept = first.group();
    Group& absorbed = second.group();
    if (!fuse_ || &kept == &absorbed || kept.kind != Group::Kind::open ||
        absorbed.kind != Group::Kind::open || kept.members.size() + absorbed.members.size() >= max_members ||
        order_.may_precede(kept.number, absorbed.number) ||
        order_.may_precede(absorbed.number, kept.number) || kept.space.count() != absorbed.space.count() ||
        holds_too_much({&kept, &absorbed}, none) ||
        !kept.absorb(absorbed, number_points(kept.space, first.at()),
                     number_points(absorbed.space, second.at()))) {
      return false;
    }
    order_.merge(kept.number, absorbed.number);
    return true;
  }

  void merge_readers_of_memory() {
    std::vector<std::optional<Use>> last_loads(graph_.buffers.size());
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      const Node& node = graph_.nodes[id];
      for (Member* member : members_[id]) {
        for (int i = 0; i < node.inputs.size(); ++i) {
          const Use load = {member, i};
          if (node.inputs[i].kind != Input::Kind::memory || member->sources[i] != nullptr) continue;
          if (load.at().broadcast_axes() != 0 || !load.group().space.is_dense(load.at())) continue;
          const std::optional<Use> last = std::exchange(last_loads[node.inputs[i].source], load);
          if (last && last->at().offset == load.at().offset) try_merge(*last, load);
        }
      }
    }
  }

  const Graph& graph_;
  std::vector<Traits> traits_;
  Fitter fitter_;
  bool fuse_;
  NodeId placing_ = none;
  GroupOrder order_;
  std::vector<std::unique_ptr<Group>> groups_;
  std::vector<std::vector<Use>> uses_;         ///< For each node, those that no member of it serves yet.
  std::vector<std::vector<Member*>> members_;  ///< For each node.
};

}  // namespace

std::vector<std::unique_ptr<Group>> partition(const Graph& graph, const ir::Target& target, bool fuse) {
  return Partitioner(graph, target, fuse).run();
}

}  // namespace frit::fusion
