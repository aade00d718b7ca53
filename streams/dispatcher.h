#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "streams/batch.h"

namespace frit::streams {

/// A batch's place in the device's order.
using Ticket = std::uint64_t;

/// Runs one device's batches, one at a time, in the order in which they closed. The server thread runs them,
/// except that a caller who has to wait anyway takes over and saves two thread hops.
class Dispatcher {
 public:
  /// `execute` must not throw.
  Dispatcher(StoragePool& pool, std::function<void(Batch&)> execute);

  /// Puts a batch last in line, and leaves an empty one in its place. `seal` runs at the moment that its
  /// place is fixed. Nothing runs until `start` or `wait`.
  Ticket push(std::unique_ptr<Batch>& batch, const std::function<void()>& seal);

  /// Wakes the server. If too much is waiting before `ticket`, holds the caller back until it has run.
  void start(Ticket ticket);

  /// Returns when that batch has run. The caller must have passed `require_may_wait`.
  void wait(Ticket ticket);

  /// Waits for every batch that has been pushed, unless this thread is running one.
  void drain();

  /// From inside a batch: offers those that wait behind it, and would give the same results before it, to
  /// `try_to_run`. Where that returns false, the batch must be unchanged.
  void run_independent_batches(const std::function<bool(Batch&)>& try_to_run);

  /// Drains, and ends the server thread.
  void stop();

  /// Throw `CallError` if the server is gone, and the second also if waiting for it would never end.
  void require_running() const;
  void require_may_wait() const;
  static void require_unforked();

  /// Whether this thread is doing some server's work.
  static bool is_serving();

 private:
  void serve();
  void run_next(std::unique_lock<std::mutex>& lock);
  void retire(Batch& batch);

  StoragePool& pool_;
  std::function<void(Batch&)> execute_;

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable work_finished_;
  std::deque<std::unique_ptr<Batch>> waiting_;
  std::vector<std::unique_ptr<Batch>> spare_;
  Ticket pushed_ = 0;
  Ticket finished_ = 0;
  const Batch* running_ = nullptr;
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace frit::streams
