#pragma once

#include <cstdint>

namespace frit::simulator {

/// What the simulated driver has been asked to do. A test finds `frit_simulator_counters` with `dlsym`.
struct Counters {
  std::int64_t direct_launches = 0;
  std::int64_t finished_launches = 0;
  /// Instructions of warps, and those of them in launches with fewer blocks than there are multiprocessors.
  std::int64_t work = 0;
  std::int64_t narrow_work = 0;
  std::int64_t tensor_core_work = 0;
  std::int64_t shared_copies = 0;  ///< Asynchronous ones, from main to shared memory.
  std::int64_t graph_launches = 0;
  std::int64_t patched_nodes = 0;
  std::int64_t library_calls = 0;  ///< That have run, directly or in a graph.
  std::int64_t host_waits = 0;     ///< For kernels. Polls and waits with no launch between them are one.
  std::int64_t recorded_events = 0;
  std::int64_t stream_waits = 0;  ///< Of one stream for another.
  std::int64_t peer_copies = 0;
  std::int64_t nccl_groups = 0;
};

}  // namespace frit::simulator

extern "C" void frit_simulator_counters(frit::simulator::Counters* counters);
