#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include <frit/device.h>

// The stress test goes in rounds. Each draws a few random programs and runs them on the reference
// interpreter, sets the threads loose on them, and then drops everything and looks for leaks. A round's
// choices depend on its seed alone, but how its threads interleave does not.

namespace frit::bench::stress {

struct Options {
  Device device;
  double seconds = 10;  ///< Rounds start until then. There is always one.
  int threads = 4;
  std::uint64_t seed = 0;  ///< Of the first round. The others count up from it.
  bool faults = false;     ///< Makes allocations, compilations, launches and captures fail at random.
  std::chrono::seconds patience{120};  ///< That long without progress is a hang.
};

struct Totals {
  std::int64_t ops = 0;
  std::int64_t reads_checked = 0;
  std::int64_t wrong = 0;  ///< Wrong values, and errors that no injected fault explains.
  std::int64_t faults_injected = 0;
  std::int64_t leaked_bytes = 0;
  std::int64_t peak_rss_mb = 0;
  std::string problem;  ///< The first, with the command that repeats its round. Empty if there was none.
};

struct Observer {
  std::function<void(double seconds, const Totals&)> after_round = [](double, const Totals&) {};
  /// Called on another thread. `run` cannot return while a thread hangs.
  std::function<void(const Totals&)> on_hang = [](const Totals&) {};
};

/// Stops after the first round that has a problem. Tensors move among the devices of that type and the host,
/// and nothing else may use those meanwhile.
Totals run(const Options& options, const Observer& observer = {});

}  // namespace frit::bench::stress
