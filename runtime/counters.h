#pragma once

#include <atomic>
#include <cstdint>

namespace frit::runtime {

/// The server writes these, and any thread may read them.
struct Counters {
  std::atomic<std::int64_t> ops = 0;
  std::atomic<std::int64_t> kernels_launched = 0;
  std::atomic<std::int64_t> plan_hits = 0;
  std::atomic<std::int64_t> plan_misses = 0;
  std::atomic<std::int64_t> graph_captures = 0;
  std::atomic<std::int64_t> graph_replays = 0;
};

}  // namespace frit::runtime
