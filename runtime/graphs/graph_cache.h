#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "runtime/graphs/policy.h"
#include "runtime/inspection/bound_plan.h"
#include "runtime/runner.h"

namespace frit::runtime {

/// Consecutive launches of a plan that may become a graph.
struct Segment {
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

/// A plan's segments, by lane, first launch and count. Each lane has its own, since a device runs the replays
/// of one graph one after another.
using Segments = std::map<std::tuple<devices::Lane, std::size_t, std::size_t>, std::shared_ptr<Segment>>;

/// Launches plans, as graphs where the policy says so. Plans own their graphs; this bounds their count and
/// size. Only the server's work calls it.
class GraphCache {
 public:
  GraphCache(devices::Backend& backend, Counters& counters) : backend_(backend), counters_(counters) {}

  /// Captures and updates the graphs for the next `launch`. Runs nothing, so after a failed capture the work
  /// still runs exactly once. Throws if the policy is strict about that.
  void prepare(const BoundPlan& run, Segments& segments);
  /// As `Backend::run_until`.
  std::size_t launch(devices::Lane lane, Deadline pause);

  GraphCacheStats stats();
  void clear() { shrink_to({}); }

 private:
  struct Stretch {
    std::span<const devices::Launch> launches;
    Segment* segment;  ///< Null where the policy wants no graph.
  };

  void follow_policy();
  bool is_covered(const BoundPlan& run, std::size_t launch) const;
  void prepare_segment(const BoundPlan& run, Segments& segments, std::span<const devices::Launch> launches);
  bool admit(const std::shared_ptr<Segment>& segment);
  void shrink_to(GraphCacheStats limit);

  devices::Backend& backend_;
  Counters& counters_;
  const CapturePolicy* policy_ = &CapturePolicy::current();
  std::vector<std::weak_ptr<Segment>> admitted_;
  std::int64_t clock_ = 0;
  std::vector<Stretch> stretches_;
};

}  // namespace frit::runtime
