#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include <frit/device.h>

namespace frit::bench {

/// What the queue costs, on tensors so small that their kernels hardly count. Times are medians.
struct QueueFigures {
  double register_ns = 0;  ///< The caller's time for each op: validating, queueing, and dropping the result.
  double end_to_end_ns = 0;  ///< For each op, until the results are complete.
  double read_us = 0;        ///< One op and a read.

  /// Threads that each register a burst of ops and read its result, again and again.
  struct Contention {
    int threads;
    bool shares_stream;
    double ops_per_second;
    double p50_us;  ///< Of a burst and its read.
    double p99_us;
  };
  std::vector<Contention> contention;
};

/// Each figure is measured for `seconds`, after a call of `announce`. Throws if a result is wrong.
QueueFigures measure_queue(Device device, double seconds,
                           const std::function<void(std::string_view)>& announce);

}  // namespace frit::bench
