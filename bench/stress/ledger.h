#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

namespace frit::bench::stress {

/// What the threads of a run have found. Thread-safe.
class Ledger {
 public:
  void add_wrong(std::string description) {
    const std::scoped_lock lock(mutex_);
    if (wrong++ == 0) first_wrong_ = std::move(description);
  }

  std::string first_wrong() const {
    const std::scoped_lock lock(mutex_);
    return first_wrong_;
  }

  /// The counts order nothing, so that they cannot hide a race from a sanitizer.
  static void count(std::atomic<std::int64_t>& counter) { counter.fetch_add(1, std::memory_order_relaxed); }

  std::atomic<std::int64_t> steps = 0;  ///< Stands still only in a hang.
  std::atomic<std::int64_t> reads_checked = 0;
  std::atomic<std::int64_t> faults_injected = 0;
  std::atomic<std::int64_t> wrong = 0;

 private:
  mutable std::mutex mutex_;
  std::string first_wrong_;
};

}  // namespace frit::bench::stress
