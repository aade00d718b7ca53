#include "fusion/partition.h"

#include <algorithm>

#include "fusion/group_order.h"
#include "fusion/traits.h"

namespace frit::fusion {
namespace {

/// Compile time grows faster than the kernel.
constexpr std::size_t max_members = 256;

// The cone costs up to which a node is computed again rather than stored and loaded.
constexpr int cheap_under_broadcast = 4;
constexpr int cheap = 12;

/// Why a node does not join a kernel, as `explain` reports it. Empty if it does.
using Refusal = std::string_view;

struct Use {
  Member* reader;
  int input;

  Group& group() const { return *reader->group; }
  const Affine& at() const { return reader->inputs[input]; }
  bool is_like(const Use& other) const { return &group() == &other.group() && at() == other.at(); }
};

/// Numbers the points of a space: by `at` where it varies, and beyond that along the axes that it broadcasts.
Affine number_points(const Space& space, Affine at) {
  const AxisMask broadcast = at.broadcast_axes();
  const Affine repeats = space.row_major(broadcast);
  const Size pitch = space.count(space.all() & ~broadcast);
  for (const int axis : list_axes(broadcast)) at.strides[axis] = repeats.strides[axis] * pitch;
  return at;
}

bool covers(const Use& use, const Node& node) {
  const Space& space = use.group().space;
  return space.count(space.all() & ~use.at().broadcast_axes()) == node.result_count() &&
         space.is_dense(use.at());
}

/// The position of each of the reader's points in the node's own space, which for a reduction has inner axes.
Affine position_in(const Node& node, const Use& use) {
  Affine at = use.at();
  if (!node.reduces()) return at;
  const Space& space = use.group().space;
  const Size row = node.space.count(node.space.inner);
  const Affine within_row = space.row_major(space.inner);
  at.offset = at.offset * row;
  for (int axis = 0; axis < space.rank(); ++axis)
    at.strides[axis] = (at.strides[axis] * row) + within_row.strides[axis];
  return at;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const ir::Target& target, bool fuse)
      : graph_(graph),
        traits_(find_traits(graph, target)),
        fuse_(fuse),
        order_(graph.node_count()),
        uses_(graph.nodes.size()),
        members_(graph.nodes.size()) {}

  std::vector<std::unique_ptr<Group>> run() && {
    for (NodeId id = graph_.node_count() - 1; id >= 0; --id) {
      if (!graph_.nodes[id].is_dead) place(id);
    }
    merge_readers_of_memory();
    std::vector<std::unique_ptr<Group>> kernels;
    for (const int number : order_.sequence()) {
      if (!groups_[number]->members.empty()) kernels.push_back(std::move(groups_[number]));
    }
    return kernels;
  }

 private:
  void place(NodeId id) {
    const Node& node = graph_.nodes[id];
    std::vector<Use>& uses = uses_[id];
    for (std::size_t i = 1; i < uses.size(); ++i) {
      if (covers(uses[0], node) && covers(uses[i], node)) try_merge(uses[0], uses[i]);
    }
    if (!node.must_store && is_worth_repeating(id)) {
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

  bool is_worth_repeating(NodeId id) const {
    const Traits& traits = traits_[id];
    if (traits.cone_cost > Traits::most_recomputed) return false;
    const Size bytes = graph_.buffers[graph_.nodes[id].buffer].bytes;
    return traits.cone_cost <= cheap ? traits.cone_bytes * 2 <= bytes * 3 : traits.cone_bytes * 8 <= bytes;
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
    for (const Group* later : waiting_groups(member.node, is_stored))
      order_.require(group.number, later->number);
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
    Refusal refusal = node.reduces() ? fit_reduction(id, use) : fit_elementwise(id, use, is_stored);
    const auto placement =
        refusal.empty() ? group.locate(position_in(node, use), node.space.extents) : std::nullopt;
    if (refusal.empty()) {
      refusal =
          placement ? check_overlap(node, group, *placement) : "its reader's view is not affine in its axes";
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
    if (traits_[id].is_for_library || group.kind == Group::Kind::sealed)
      return "a library runs the contraction";
    if (group.members.size() >= max_members) return "the kernel that reads it is full";
    for (const Group* waiting : waiting_groups(id, is_stored)) {
      if (order_.precedes(waiting->number, group.number))
        return "another kernel must run between it and its reader";
    }
    const auto reads_otherwise = [&](const Use& other) {
      return &other.group() == &group && !use.is_like(other);
    };
    if (is_stored && std::ranges::any_of(uses_[id], reads_otherwise))
      return "one kernel reads it through several views";
    return {};
  }

  Refusal fit_elementwise(NodeId id, const Use& use, bool is_stored) {
    const Node& node = graph_.nodes[id];
    Space& space = use.group().space;
    const AxisMask broadcast = use.at().broadcast_axes();
    const bool is_whole = covers(use, node);
    // Every index is checked, whichever results are used.
    if (!is_whole && (is_stored || node.code == OpCode::gather))
      return "its reader needs only a part of it, or some parts twice";

    const NodeId statistic = traits_[id].statistic_of;
    if (is_whole && statistic != none && can_take_rows(use, statistic)) space.inner = broadcast;
    const bool repeats = (broadcast != 0 && broadcast != space.inner) ||
                         (!is_whole && space.count(space.all() & ~broadcast) > node.result_count());
    // A tiled contraction computes its inputs once for a whole tile.
    const int budget = use.group().kind == Group::Kind::tiled ? cheap : cheap_under_broadcast;
    if (repeats && (is_stored || traits_[id].cone_cost > budget))
      return "its reader would compute each element many times";
    return {};
  }

  /// Whether a kernel with no inner axes can take those that `use` broadcasts as the rows of a reduction.
  bool can_take_rows(const Use& use, NodeId reduction) const {
    const Space& space = use.group().space;
    const Space& reduced = graph_.nodes[reduction].space;
    return use.group().kind == Group::Kind::open && space.inner == 0 && traits_[reduction].may_revisit_row &&
           space.count(use.at().broadcast_axes()) == reduced.count(reduced.inner);
  }

  Refusal fit_reduction(NodeId id, const Use& use) {
    const Node& node = graph_.nodes[id];
    Group& group = use.group();
    const AxisMask broadcast = use.at().broadcast_axes();
    if (!covers(use, node)) return "its reader needs only a part of it, or some parts twice";
    if (group.kind != Group::Kind::open) return "its reader has a contraction, scan or scatter already";
    if (group.space.inner == 0 && broadcast == 0) {
      if (group.space.rank() + list_axes(node.space.inner).size() >= ir::max_axes)
        return "there are too many axes";
      group.append_inner_axes(node.space);
      return {};
    }
    if (traits_[id].is_tiled) return "a tile of the contraction does not hold the rows that its reader needs";
    if (can_take_rows(use, id)) group.space.inner = broadcast;
    if (group.space.inner != 0 && (broadcast != group.space.inner ||
                                   group.space.count(broadcast) != node.space.count(node.space.inner))) {
      return "its reader reduces other axes";
    }
    if (group.space.inner == 0 || (!traits_[id].may_revisit_row && feeds_inner_axes(*use.reader))) {
      return "its reader broadcasts it along other axes, or along rows that are too long to keep";
    }
    return {};
  }

  bool feeds_inner_axes(const Member& member) const {
    const Group& group = *member.group;
    // Readers are always older members than their sources.
    std::vector<const Member*> reached = {&member};
    for (auto reader = group.members.rbegin(); reader != group.members.rend(); ++reader) {
      const auto& sources = (*reader)->sources;
      if (std::ranges::find_first_of(sources, reached) != sources.end()) reached.push_back(reader->get());
    }
    return std::ranges::any_of(reached, [&](const Member* each) {
      return graph_.nodes[each->node].reduces() || (group.space.inner & ~each->result.broadcast_axes()) != 0;
    });
  }

  /// Inside one kernel, nothing orders the points against each other.
  Refusal check_overlap(const Node& node, const Group& group, const Placement& placement) const {
    for (const NodeId follower : node.followers) {
      const Node& later = graph_.nodes[follower];
      for (const Member* member : members_[follower]) {
        if (member->group != &group) continue;
        if (!later.in_place || later.buffer == node.buffer || reads_from_memory(later, node.buffer)) {
          return "its reader also uses it through memory";
        }
        for (const Input& input : node.inputs) {
          if (!input.reads_memory() || input.source != later.buffer) continue;
          if (input.kind == Input::Kind::indexed_memory || later.is_sequential() ||
              collides(group.space, placement.pull_back(input.at), input.dtype, member->result,
                       later.dtype)) {
            return "it reads elements that its reader overwrites";
          }
        }
      }
    }
    return {};
  }

  static bool reads_from_memory(const Node& node, BufferId buffer) {
    return std::ranges::any_of(node.inputs, [&](const Input& input) {
      return input.reads_memory() && input.source == buffer && input.producer == none;
    });
  }

  static bool collides(const Space& space, const Affine& load, DType loaded, const Affine& store,
                       DType stored) {
    if (size_of(loaded) == size_of(stored) && load == store) return false;
    const auto [first_read, last_read] = space.bounds(load);
    const auto [first_written, last_written] = space.bounds(store);
    return first_read * size_of(loaded) < (last_written + 1) * size_of(stored) &&
           first_written * size_of(stored) < (last_read + 1) * size_of(loaded);
  }

  /// Merges two independent kernels that read the same elements, each once.
  bool try_merge(const Use& first, const Use& second) {
    Group& kept = first.group();
    Group& absorbed = second.group();
    if (!fuse_ || &kept == &absorbed || kept.kind != Group::Kind::open ||
        absorbed.kind != Group::Kind::open || kept.members.size() + absorbed.members.size() >= max_members ||
        order_.precedes(kept.number, absorbed.number) || order_.precedes(absorbed.number, kept.number) ||
        kept.space.count() != absorbed.space.count() ||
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
  bool fuse_;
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
