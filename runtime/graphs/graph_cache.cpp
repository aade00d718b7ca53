#include "runtime/graphs/graph_cache.h"

#include <algorithm>

#include "support/failure_injection.h"
#include "support/log.h"

namespace frit::runtime {
namespace {

using Launches = std::span<const devices::Launch>;

constexpr std::int64_t runs_until_hot = 3;

/// A generous guess at what a driver keeps for a node, and Frit's and the driver's copies of its arguments.
std::int64_t estimate_bytes(Launches launches) {
  constexpr std::size_t node_bytes = 4096;
  std::size_t bytes = 0;
  for (const devices::Launch& launch : launches) bytes += node_bytes + (2 * launch.arguments.size_bytes());
  return static_cast<std::int64_t>(bytes);
}

std::unique_ptr<devices::Graph> capture(devices::Backend& backend, devices::Rail rail, Launches launches) {
  fail_if_injected(FailureSite::capture_begin, "the start of a capture");
  std::unique_ptr<devices::Graph> graph = backend.begin_graph(rail);
  for (const devices::Launch& launch : launches) {
    fail_if_injected(FailureSite::capture_launch, "a captured launch");
    graph->add(launch);
  }
  fail_if_injected(FailureSite::capture_end, "the end of a capture");
  graph->end();
  fail_if_injected(FailureSite::capture_instantiate, "the instantiation of a graph");
  graph->instantiate();
  return graph;
}

}  // namespace

void GraphCache::follow_policy() {
  const CapturePolicy* current = &CapturePolicy::current();
  if (std::exchange(policy_, current) == current) return;
  for (const std::weak_ptr<Segment>& each : std::exchange(admitted_, {})) {
    if (const auto segment = each.lock()) *segment = {segment->first, segment->count};
  }
}

// Kernels fuse across the edge of a scope, and then count as part of the scope that they end in.
bool GraphCache::is_covered(const BoundPlan& run, std::size_t launch) const {
  if (policy_->modules.empty()) return true;
  const std::vector<int>& ops = run.plan.launches[launch].ops;
  return !ops.empty() && policy_->covers(run.batch.range_of(run.window.number_of(std::ranges::max(ops))));
}

std::span<const Segment* const> GraphCache::graphs_for(const BoundPlan& run, Segments& segments) {
  follow_policy();
  offered_.clear();
  const std::size_t count = run.launches.size();
  if (run.batch.kind != streams::BatchKind::ordinary) {
    if (count > 0) prepare_segment(run, segments, 0, count);
  } else if (policy_->captures_hot_segments) {
    // Scopes are no part of a plan's key, so they could cut it in ever new ways.
    if (segments.size() > devices::max_rails * count) segments.clear();
    for (std::size_t first = 0, end = 0; first < count; first = end) {
      const bool covered = is_covered(run, first);
      end = first + 1;
      while (end < count && is_covered(run, end) == covered) ++end;
      if (covered && end - first > 1) prepare_segment(run, segments, first, end - first);
    }
  }
  // A later segment may have taken an earlier one's room.
  std::erase_if(offered_, [](const Segment* segment) { return !segment->graph; });
  return offered_;
}

void GraphCache::prepare_segment(const BoundPlan& run, Segments& segments, std::size_t first,
                                 std::size_t count) {
  const Launches launches = run.launches.subspan(first, count);
  std::shared_ptr<Segment>& segment = segments[{run.rail, first, count}];
  if (!segment) segment = std::make_shared<Segment>(Segment{first, count});
  offered_.push_back(segment.get());
  segment->last_use = ++clock_;
  const std::int64_t first_try = run.batch.kind == streams::BatchKind::ordinary ? runs_until_hot : 1;
  const bool is_due = ++segment->runs >= std::max(first_try, segment->next_try);
  try {
    if (!segment->graph && is_due) {
      segment->bytes = estimate_bytes(launches);
      // The user decides how long an explicit capture's graphs live.
      if (run.batch.kind != streams::BatchKind::taped && !admit(segment)) return;
      segment->graph = capture(backend_, run.rail, launches);
      ++counters_.graph_captures;
    }
    if (segment->graph) segment->graph->update(launches);
  } catch (const DeviceError& error) {
    segment->drop_graph();
    if (policy_->config.strict) fail<DeviceError>("a graph could not be captured: {}", error.what());
    log_message(LogLevel::info, "launching kernels without their graph: {}", error.what());
  }
}

bool GraphCache::admit(const std::shared_ptr<Segment>& segment) {
  const GraphCacheStats others = {policy_->config.max_graphs - 1, policy_->config.max_bytes - segment->bytes};
  if (others.graphs < 0 || others.bytes < 0) return false;
  shrink_to(others);
  admitted_.push_back(segment);
  return true;
}

GraphCacheStats GraphCache::stats() {
  follow_policy();
  GraphCacheStats stats;
  std::erase_if(admitted_, [&](const std::weak_ptr<Segment>& each) {
    const auto segment = each.lock();
    if (!segment || !segment->graph) return true;
    ++stats.graphs;
    stats.bytes += segment->bytes;
    return false;
  });
  return stats;
}

void GraphCache::shrink_to(GraphCacheStats limit) {
  for (auto held = stats(); held.graphs > limit.graphs || held.bytes > limit.bytes; held = stats()) {
    const auto last_use = [](const std::weak_ptr<Segment>& each) { return each.lock()->last_use; };
    std::ranges::min_element(admitted_, {}, last_use)->lock()->drop_graph();
  }
}

}  // namespace frit::runtime
