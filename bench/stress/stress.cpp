#include "bench/stress/stress.h"

#include <condition_variable>
#include <thread>

#include <fmt/core.h>
#include <frit/client.h>
#include <frit/introspection.h>
#include <sys/resource.h>

#include "bench/stress/faults.h"
#include "bench/stress/worker.h"
#include "support/clock.h"

namespace frit::bench::stress {
namespace {

std::vector<Device> devices_beside(Device chosen) {
  std::vector<Device> devices = {chosen};
  for (const Device device : available_devices()) {
    if (device != chosen && (device.type == chosen.type || device == Device::cpu()))
      devices.push_back(device);
  }
  return devices;
}

std::int64_t peak_resident_megabytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

class Run {
 public:
  Run(const Options& options, const Observer& observer)
      : options_(options),
        observer_(observer),
        devices_(devices_beside(options.device)),
        seed_(options.seed) {}

  Totals run() {
    const std::int64_t bytes_before = settled_bytes();
    const std::int64_t ops_before = ops_of_devices();
    const std::jthread watchdog([this](const std::stop_token& stop) { watch(stop); });
    const double start = wall_seconds();
    for (;; ++seed_) {
      run_round();
      const std::int64_t leaked_bytes = settled_bytes() - bytes_before;
      ops_ = ops_of_devices() - ops_before;
      Totals sums = totals(leaked_bytes != 0 ? fmt::format("{} bytes have leaked", leaked_bytes) : "");
      sums.leaked_bytes = leaked_bytes;
      const double seconds = wall_seconds() - start;
      observer_.after_round(seconds, sums);
      if (!sums.problem.empty() || seconds >= options_.seconds) return sums;
    }
  }

 private:
  void run_round() try {
    Round round(seed_, devices_);
    if (options_.faults) {
      const trials::FailureInjection injection = inject_faults(seed_, ledger_);
      run_threads(round);
    } else {
      run_threads(round);
    }
  } catch (const std::exception& error) {
    ledger_.add_wrong(error.what());
  }

  void run_threads(Round& round) {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < options_.threads; ++thread) {
      threads.emplace_back([&, thread] { work(round, thread, options_.faults, ledger_); });
    }
    threads.clear();
    clear_up(round, options_.faults, ledger_);
  }

  /// The memory in use once nothing is queued.
  std::int64_t settled_bytes() const {
    for (const Device device : devices_) GlobalFusionClient(device).sync_all();
    std::int64_t bytes = 0;
    for (const Device device : devices_) bytes += allocator_stats(device).bytes_in_use;
    return bytes;
  }

  std::int64_t ops_of_devices() const {
    std::int64_t ops = 0;
    for (const Device device : devices_) ops += stats(device).ops;
    return ops;
  }

  /// It calls nothing in the runtime, which may be hanging.
  Totals totals(const std::string& other_problem) const {
    Totals sums = {.ops = ops_,
                   .reads_checked = ledger_.reads_checked,
                   .wrong = ledger_.wrong,
                   .faults_injected = ledger_.faults_injected,
                   .peak_rss_mb = peak_resident_megabytes()};
    if (sums.wrong == 0 && other_problem.empty()) return sums;
    sums.problem = fmt::format(
        "{}\nTo repeat that round: frit-bench stress --device {} --threads {} --seed {} --seconds 0{}",
        sums.wrong > 0 ? ledger_.first_wrong() : other_problem, to_string(options_.device), options_.threads,
        seed_.load(), options_.faults ? " --faults" : "");
    return sums;
  }

  // It counts its own wake-ups and not the time, so a process that was suspended has not hung.
  void watch(const std::stop_token& stop) const {
    constexpr std::chrono::seconds tick(1);
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    std::int64_t steps = 0;
    for (std::chrono::seconds still(0); still < options_.patience;) {
      if (stopped.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) return;
      const std::int64_t before = std::exchange(steps, ledger_.steps);
      still = steps == before ? still + tick : std::chrono::seconds(0);
    }
    observer_.on_hang(totals(fmt::format("no thread has moved for {} seconds", options_.patience.count())));
  }

  const Options& options_;
  const Observer& observer_;
  std::vector<Device> devices_;
  Ledger ledger_;
  std::atomic<std::uint64_t> seed_;  ///< Of the current round.
  std::atomic<std::int64_t> ops_ = 0;
};

}  // namespace

Totals run(const Options& options, const Observer& observer) { return Run(options, observer).run(); }

}  // namespace frit::bench::stress
