#include "fusion/rewrite/chains.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <set>

#include "fusion/rewrite/chain_cluster.h"

namespace frit::fusion {
namespace {

using Roles = std::map<NodeId, Role>;

/// It keeps the search short. Attention with every option has some thirty.
constexpr std::size_t max_nodes = 64;
/// How far back from the plane another producer is looked for.
constexpr int max_steps_to_a_producer = 6;

/// Collects the nodes that would belong to a chain, by their ops and sizes alone.
class Collector {
 public:
  Collector(const Dataflow& flow, const ir::Target& target) : flow_(flow), target_(target) {}

  bool may_produce(NodeId id) const {
    const Node& node = flow_.nodes[id];
    return node.code == OpCode::contract && !node.is_dead && !node.must_store && !is_taken_[id] &&
           is_float(node.dtype) && std::has_single_bit(node.space.inner) &&
           node.space.extents.back() <= target_.width_classes.back();
  }

  /// Empty if the product's result has to be whole.
  Roles collect(NodeId product) {
    if (readers_.empty()) readers_ = flow_.readers();
    roles_.clear();
    points_ = flow_.nodes[product].result_count();
    const auto consumes = [](const auto& entry) { return entry.second == Role::consumer; };
    if (!add_to_plane(product) || std::ranges::none_of(roles_, consumes) || !add_rows()) roles_.clear();
    return roles_;
  }

  void take(const Roles& roles) {
    for (const NodeId id : roles | std::views::keys) is_taken_[id] = true;
  }

 private:
  bool is_elementwise(NodeId id) const { return flow_.nodes[id].kind() == ir::OpKind::elementwise; }

  bool comes_from_a_producer(NodeId id, int steps) const {
    if (id == none || steps == 0 || flow_.nodes[id].must_store || is_taken_[id]) return false;
    const auto does = [&](const Input& input) { return comes_from_a_producer(input.producer, steps - 1); };
    return (is_elementwise(id) ? std::ranges::any_of(flow_.nodes[id].inputs, does) : may_produce(id)) &&
           flow_.nodes[id].result_count() == points_;
  }

  bool add_to_plane(NodeId id) {
    const Node& node = flow_.nodes[id];
    if (!roles_.emplace(id, node.reduces() ? Role::producer : Role::plane).second) return true;
    if (node.must_store || node.result_count() != points_ || roles_.size() > max_nodes) return false;
    const auto add_reader = [&](NodeId reader) {
      const OpCode code = flow_.nodes[reader].code;
      if (is_taken_[reader] || is_elementwise(reader)) return !is_taken_[reader] && add_to_plane(reader);
      const Role role = code == OpCode::contract ? Role::consumer : Role::statistic;
      return (role == Role::consumer || code == OpCode::reduce_max || code == OpCode::reduce_sum) &&
             roles_.emplace(reader, role).first->second == role;
    };
    const auto add_source = [&](const Input& input) {
      return roles_.contains(input.producer) ||
             !comes_from_a_producer(input.producer, max_steps_to_a_producer) || add_to_plane(input.producer);
    };
    return std::ranges::all_of(readers_[id], add_reader) &&
           (node.reduces() || std::ranges::all_of(node.inputs, add_source));
  }

  /// Adds what leads from the statistics back to the plane.
  bool add_rows() {
    std::set<NodeId> derived;
    for (const auto& [id, role] : roles_) {
      if (role == Role::statistic) derived.insert(id);
    }
    const NodeId last = roles_.rbegin()->first;
    // Readers come later, so the loop meets those that it inserts.
    for (const NodeId id : derived) {
      for (const NodeId reader : readers_[id]) {
        if (reader < last && is_elementwise(reader) && !roles_.contains(reader)) derived.insert(reader);
      }
    }
    for (const NodeId id : derived | std::views::reverse) {
      const auto is_member = [&](NodeId reader) { return roles_.contains(reader); };
      if (roles_.contains(id) || std::ranges::none_of(readers_[id], is_member)) continue;
      const bool is_stored = flow_.nodes[id].must_store || !std::ranges::all_of(readers_[id], is_member);
      if (is_taken_[id] || (is_stored && flow_.nodes[id].result_count() == points_)) return false;
      roles_.emplace(id, Role::row);
    }
    return true;
  }

  const Dataflow& flow_;
  const ir::Target& target_;
  std::vector<bool> is_taken_ = std::vector<bool>(flow_.nodes.size());
  std::vector<std::vector<NodeId>> readers_;
  Roles roles_;
  Size points_;  ///< Of the plane.
};

/// The program's order, in which each chain so far is one step.
class Order {
 public:
  explicit Order(const Dataflow& flow) : flow_(flow) {
    for (NodeId id = 0; id < flow.node_count(); ++id) steps_.push_back({id});
  }

  /// Makes a chain one step. What lies between its nodes goes before it, or after it if it has to. Fails if
  /// something has to do both.
  bool gather(const Roles& chain) {
    const auto is_member = [&](const Step& step) { return chain.contains(step.front()); };
    const auto first = std::ranges::find_if(steps_, is_member);
    const auto end = std::find_if(steps_.rbegin(), steps_.rend(), is_member).base();
    std::vector<Step> before;
    std::vector<Step> after = {{}};
    std::set<NodeId> late;  // Those that go after the chain, or follow its nodes through memory.
    for (const Step& step : std::ranges::subrange(first, end)) {
      const auto reads = [&](const Input& input) {
        return chain.contains(input.producer) ? !is_member(step) : late.contains(input.producer);
      };
      const bool is_late = std::ranges::any_of(step, [&](NodeId id) {
        return late.contains(id) || std::ranges::any_of(flow_.nodes[id].inputs, reads);
      });
      if (is_late && is_member(step)) return false;
      if (is_member(step)) {
        after.front().push_back(step.front());
      } else {
        (is_late ? after : before).push_back(step);
      }
      if (is_late) late.insert(step.begin(), step.end());
      for (const NodeId id : is_late || is_member(step) ? step : Step()) {
        late.insert(flow_.nodes[id].followers.begin(), flow_.nodes[id].followers.end());
      }
    }
    before.insert(before.end(), after.begin(), after.end());
    steps_.insert(steps_.erase(first, end), before.begin(), before.end());
    return true;
  }

  std::vector<NodeId> nodes() const {
    std::vector<NodeId> all;
    for (const Step& step : steps_) all.insert(all.end(), step.begin(), step.end());
    return all;
  }

 private:
  using Step = std::vector<NodeId>;

  const Dataflow& flow_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<std::unique_ptr<Cluster>> find_chains(Dataflow& flow, const ir::Target& target) {
  std::vector<std::unique_ptr<Cluster>> chains;
  Collector collector(flow, target);
  std::optional<Order> order;
  for (NodeId id = 0; id < flow.node_count(); ++id) {
    const Roles roles = collector.may_produce(id) ? collector.collect(id) : Roles();
    std::unique_ptr<Cluster> chain = roles.empty() ? nullptr : cluster_chain(flow, roles, target);
    if (chain == nullptr || !(order ? *order : order.emplace(flow)).gather(roles)) continue;
    collector.take(roles);
    chains.push_back(std::move(chain));
  }
  if (!order) return chains;
  const std::vector<NodeId> numbers = flow.reorder(order->nodes());
  for (const auto& chain : chains) {
    for (const auto& member : chain->members) member->node = numbers[member->node];
  }
  return chains;
}

}  // namespace frit::fusion
