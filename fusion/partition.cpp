#include "fusion/partition.h"

#include <algorithm>

#include "fusion/cluster_order.h"
#include "fusion/fit.h"
#include "fusion/hazards.h"

namespace frit::fusion {
namespace {

/// Compile time grows faster than the kernel.
constexpr std::size_t max_members = 256;
/// A GPU unrolls the ending of a chain for each of a thread's sums.
constexpr std::size_t max_ending_members = 32;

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
  Partitioner(const Dataflow& flow, const ir::Target& target, bool fuse)
      : flow_(flow),
        traits_(find_traits(flow, target)),
        fitter_(flow, traits_),
        fuse_(fuse),
        uses_(flow.nodes.size()),
        members_(flow.nodes.size()) {}

  std::vector<std::unique_ptr<Cluster>> run(std::vector<std::unique_ptr<Cluster>> chains) && {
    std::vector<std::unique_ptr<Cluster>> chain_at(flow_.nodes.size());  // Its last node.
    for (auto& chain : chains) {
      std::ranges::sort(chain->members, std::greater(), &Member::node);
      chain_at[chain->members.front()->node] = std::move(chain);
    }
    for (placing_ = flow_.node_count() - 1; placing_ >= 0; --placing_) {
      if (chain_at[placing_]) {
        place_chain(std::move(chain_at[placing_]));
      } else if (!flow_.nodes[placing_].is_dead && members_[placing_].empty()) {
        place(placing_);
      }
    }
    merge_readers_of_memory();
    std::vector<std::unique_ptr<Cluster>> kernels;
    for (const int number : std::move(order_).sequence()) {
      if (!clusters_[number]->members.empty()) kernels.push_back(std::move(clusters_[number]));
    }
    return kernels;
  }

 private:
  void place(NodeId id) {
    const Node& node = flow_.nodes[id];
    std::vector<Use>& uses = uses_[id];
    for (std::size_t i = 1; i < uses.size(); ++i) {
      const auto merges_with = [&](const Use& other) {
        return other.covers(node) && try_merge(other, uses[i]);
      };
      // The first may have to wait for the others, as a norm does for its two sums.
      if (uses[i].covers(node) && !merges_with(uses[0]) && i > 1) merges_with(uses[i - 1]);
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
    start_cluster(id, refusal);
  }

  Cluster& enlist(std::unique_ptr<Cluster> cluster, Refusal reason) {
    cluster->number = static_cast<int>(clusters_.size());
    cluster->reason = reason;
    order_.add_cluster();
    return *clusters_.emplace_back(std::move(cluster));
  }

  void start_cluster(NodeId id, Refusal reason) {
    const Node& node = flow_.nodes[id];
    Cluster& cluster = enlist(std::make_unique<Cluster>(), reason);
    cluster.space = node.space;
    Member& member = cluster.add(id, node, Placement::identity(node.space.rank()));
    if (node.folds_segments()) {
      if (node.space.inner == 0) cluster.append_axis(1);
      cluster.fixed_rank = 1;  // The cuts count along it.
    }
    admit(member, true);
  }

  void place_chain(std::unique_ptr<Cluster> made) {
    Cluster& chain = enlist(std::move(made), "a chain takes only elementwise work on its results");
    std::vector<Member*> core;
    for (const auto& member : chain.members) core.push_back(member.get());
    for (const Member* member : core) {
      for (const Use& use : std::vector(uses_[member->node])) try_absorb(core, *member, use);
    }
    for (Member* member : core)
      admit(*member, flow_.nodes[member->node].must_store || !uses_[member->node].empty());
  }

  /// Makes the kernel of `use` an ending of the chain that has those members.
  void try_absorb(std::span<Member* const> core, const Member& source, const Use& use) {
    Cluster& chain = *source.cluster;
    Cluster& reader = use.cluster();
    if (reader.kind != Cluster::Kind::open || reader.space.inner != 0 ||
        reader.members.size() > max_ending_members || use.at().broadcast_axes() != 0 ||
        !use.covers(flow_.nodes[source.node]) || order_.may_precede(chain.number, reader.number) ||
        order_.may_precede(reader.number, chain.number)) {
      return;
    }
    const std::optional<Placement> placement = chain.locate_reader(reader.space, use.at(), source.result);
    const auto allows_it = [&](const Member* member) {
      const auto comes_between = [&](const Cluster* other) {
        return order_.may_precede(other->number, reader.number);
      };
      const auto reads_elsewhere = [&](const Use& other) {
        return &other.cluster() == &reader && placement->pull_back(other.at()) != member->result;
      };
      return std::ranges::count(waiting_clusters(member->node, false), &reader) == 0 &&
             std::ranges::none_of(waiting_clusters(member->node, true), comes_between) &&
             std::ranges::none_of(uses_[member->node], reads_elsewhere);
    };
    if (!placement || !std::ranges::all_of(core, allows_it)) return;

    for (const Member* member : core) {
      std::erase_if(uses_[member->node], [&](const Use& other) {
        if (&other.cluster() == &reader) other.reader->sources[other.input] = member;
        return &other.cluster() == &reader;
      });
    }
    order_.merge(chain.number, reader.number);
    chain.absorb(reader, *placement);
  }

  /// Completes a new member: orders its kernel before all that wait for it, and passes its inputs on as uses.
  void admit(Member& member, bool is_stored) {
    const Node& node = flow_.nodes[member.node];
    Cluster& cluster = *member.cluster;
    member.is_stored = is_stored;
    if (cluster.kind != Cluster::Kind::chain) {
      if (node.is_sequential()) cluster.kind = Cluster::Kind::sequential;
      if (node.sorts()) cluster.kind = Cluster::Kind::sort;
      if (node.folds_segments()) cluster.kind = Cluster::Kind::segments;
      if (traits_[member.node].is_tiled) cluster.kind = Cluster::Kind::tiled;
      if (traits_[member.node].is_for_library || traits_[member.node].ends_library_call)
        cluster.kind = Cluster::Kind::sealed;
    }
    for (const Cluster* later : waiting_clusters(member.node, is_stored)) {
      order_.require(cluster.number, later->number);
    }
    members_[member.node].push_back(&member);
    for (int i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i].producer != none && member.sources[i] == nullptr) {
        uses_[node.inputs[i].producer].push_back({&member, i});
      }
    }
  }

  std::vector<const Cluster*> waiting_clusters(NodeId id, bool is_stored) const {
    std::vector<const Cluster*> clusters;
    for (const NodeId follower : flow_.nodes[id].followers) {
      for (const Member* member : members_[follower]) clusters.push_back(member->cluster);
    }
    if (!is_stored) return clusters;
    for (const Use& use : uses_[id]) clusters.push_back(&use.cluster());
    return clusters;
  }

  /// Computes the node in the kernel of `use`, and strikes off the uses that this serves.
  Refusal try_join(NodeId id, const Use use, bool is_stored) {
    const Node& node = flow_.nodes[id];
    Cluster& cluster = use.cluster();
    if (const Refusal refusal = check_order(id, use, is_stored); !refusal.empty()) return refusal;

    const AxisMask was_inner = cluster.space.inner;
    Refusal refusal = fitter_.fit(id, use, uses_[id], is_stored);
    const auto placement =
        refusal.empty() ? cluster.locate(use.position_in(node), node.space.extents) : std::nullopt;
    if (refusal.empty()) {
      refusal = placement ? check_hazards(node, cluster, *placement)
                          : "its reader's view is not affine in its axes";
    }
    if (!placement || !refusal.empty()) {
      // Axes that were split may stay so: they are joined again when the kernel is lowered.
      if (was_inner == 0) cluster.drop_inner_axes();
      return refusal;
    }

    Member& member = cluster.add(id, node, *placement);
    std::erase_if(uses_[id], [&](const Use& other) {
      if (!use.is_like(other)) return false;
      other.reader->sources[other.input] = &member;
      return true;
    });
    admit(member, is_stored);
    return {};
  }

  Refusal check_order(NodeId id, const Use& use, bool is_stored) const {
    const Node& node = flow_.nodes[id];
    const Cluster& cluster = use.cluster();
    const bool is_same_op = node.op == flow_.nodes[use.reader->node].op;
    if (!fuse_ && !is_same_op) return "fusion is off";
    if (node.sorts() || cluster.kind == Cluster::Kind::sort) return "a sort reads and writes memory";
    if (node.folds_segments() || (is_stored && cluster.kind == Cluster::Kind::segments))
      return "a fold of segments stores its result, and nothing else";
    if (node.is_sequential()) return "a scan runs in order along its axis";
    if (traits_[id].ends_library_call ||
        (cluster.kind == Cluster::Kind::sealed && traits_[id].library_reader != use.reader->node)) {
      return "a library runs the contraction";
    }
    if (cluster.members.size() >= max_members) return "the kernel that reads it is full";
    if (holds_too_much({&cluster}, is_stored ? node.buffer : none)) {
      return "the kernel that reads it keeps enough memory in use";
    }
    for (const Cluster* waiting : waiting_clusters(id, is_stored)) {
      if (order_.may_precede(waiting->number, cluster.number)) {
        return "another kernel must run between it and its reader";
      }
    }
    const auto reads_otherwise = [&](const Use& other) {
      return &other.cluster() == &cluster && !use.is_like(other);
    };
    if (is_stored && std::ranges::any_of(uses_[id], reads_otherwise)) {
      return "one kernel reads it through several views";
    }
    return {};
  }

  /// All that a kernel touches is in memory at once, though the program may have dropped each value before it
  /// made the next. Says whether that is too much for those clusters as one kernel, with one more buffer.
  bool holds_too_much(std::initializer_list<const Cluster*> clusters, BufferId added) const {
    std::vector<std::pair<std::int64_t, BufferId>> held;
    const auto hold = [&](BufferId id) {
      if (id != none && flow_.buffers[id].is_short_lived())
        held.emplace_back(flow_.buffers[id].bytes.hint(), id);
    };
    hold(added);
    for (const Cluster* cluster : clusters) {
      for (const auto& member : cluster->members) {
        const Node& node = flow_.nodes[member->node];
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
           flow_.buffers[held[Buffer::max_large_at_once].second].bytes > Buffer::small_bytes;
  }

  Refusal check_hazards(const Node& node, const Cluster& cluster, const Placement& placement) const {
    for (const NodeId follower : node.followers) {
      for (const Member* member : members_[follower]) {
        if (member->cluster == &cluster && !can_share_kernel(flow_, node, placement, *member)) {
          return "its reader overwrites what it reads, or uses it through memory too";
        }
      }
    }
    return {};
  }

  /// Merges two independent kernels that read the same elements, each once.
  bool try_merge(const Use& first, const Use& second) {
    Cluster& kept = first.cluster();
    Cluster& absorbed = second.cluster();
    if (!fuse_ || &kept == &absorbed || kept.kind != Cluster::Kind::open ||
        absorbed.kind != Cluster::Kind::open ||
        kept.members.size() + absorbed.members.size() >= max_members ||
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
    std::vector<std::optional<Use>> last_loads(flow_.buffers.size());
    for (NodeId id = 0; id < flow_.node_count(); ++id) {
      const Node& node = flow_.nodes[id];
      for (Member* member : members_[id]) {
        for (int i = 0; i < node.inputs.size(); ++i) {
          const Use load = {member, i};
          if (node.inputs[i].kind != Input::Kind::memory || member->sources[i] != nullptr) continue;
          if (load.at().broadcast_axes() != 0 || !load.cluster().space.is_dense(load.at())) continue;
          const std::optional<Use> last = std::exchange(last_loads[node.inputs[i].source], load);
          if (last && last->at().offset == load.at().offset) try_merge(*last, load);
        }
      }
    }
  }

  const Dataflow& flow_;
  std::vector<Traits> traits_;
  Fitter fitter_;
  bool fuse_;
  NodeId placing_ = none;
  ClusterOrder order_;
  std::vector<std::unique_ptr<Cluster>> clusters_;
  std::vector<std::vector<Use>> uses_;         ///< For each node, those that no member of it serves yet.
  std::vector<std::vector<Member*>> members_;  ///< For each node.
};

}  // namespace

std::vector<std::unique_ptr<Cluster>> partition(const Dataflow& flow,
                                                std::vector<std::unique_ptr<Cluster>> chains,
                                                const ir::Target& target, bool fuse) {
  return Partitioner(flow, target, fuse).run(std::move(chains));
}

}  // namespace frit::fusion
