#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "runtime/bound_plan.h"
#include "runtime/counters.h"
#include "runtime/graphs/policy.h"

namespace frit::runtime {

/// Consecutive launches of a plan that may become a graph.
struct Segment {
  std::size_t first = 0;
  std::size_t count = 0;
  std::unique_ptr<devices::Graph> graph;
  std::int64_t bytes = 0;
  std::int64_t runs = 0;
  std::int64_t next_try = 0;  ///< The run before which it is not captured again.
  std::int64_t last_use = 0;

  /// Waits twice as long each time, so that a segment that keeps failing or being evicted costs little.
  void drop_graph() {
    graph = nullptr;
    next_try = 2 * runs;
  }
};

/// A plan's segments, by rail, first launch and count. Each rail has its own, since a device runs the replays
/// of one graph one after another.
using Segments = std::map<std::tuple<devices::Rail, std::size_t, std::size_t>, std::shared_ptr<Segment>>;

/// Makes graphs of a plan's launches where the policy says so. Plans own their graphs; this bounds their
/// count and size. Only the server's work calls it.
class GraphCache {
 public:
  GraphCache(devices::Backend& backend, Counters& counters) : backend_(backend), counters_(counters) {}

  /// The segments of a plan that have a graph, in order and up to date, until the next call. It runs nothing,
  /// so after a failed capture the work still runs exactly once. Throws if the policy is strict about that.
  std::span<const Segment* const> graphs_for(const BoundPlan& run, Segments& segments);

  GraphCacheStats stats();
  void clear() { shrink_to({}); }

 private:
  void follow_policy();
  bool is_covered(const BoundPlan& run, std::size_t launch) const;
  void prepare_segment(const BoundPlan& run, Segments& segments, std::size_t first, std::size_t count);
  bool admit(const std::shared_ptr<Segment>& segment);
  void shrink_to(GraphCacheStats limit);

  devices::Backend& backend_;
  Counters& counters_;
  const CapturePolicy* policy_ = &CapturePolicy::current();
  std::vector<std::weak_ptr<Segment>> admitted_;
  std::int64_t clock_ = 0;
  std::vector<const Segment*> offered_;
};

}  // namespace frit::runtime
