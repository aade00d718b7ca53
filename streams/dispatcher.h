#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "streams/batch.h"
#include "support/process.h"

namespace frit::streams {

class Backlog;
struct Work;

/// A batch's place in the device's order.
using Ticket = std::uint64_t;

/// Runs one device's batches, one at a time, in the order in which they closed, except for those that wait in
/// the backlog. The server thread runs them, but a caller who has to wait anyway takes over and saves two
/// thread hops.
class Dispatcher {
 public:
  /// `execute` must not throw.
  Dispatcher(StoragePool& pool, std::function<void(Batch&)> execute);
  ~Dispatcher();

  /// Puts a batch last in line, and leaves an empty one in its place. `seal` runs at the moment that its
  /// place is fixed. Nothing runs until `start` or `wait`.
  Ticket push(std::unique_ptr<Batch>& batch, const std::function<void()>& seal);

  /// Wakes the server. If too much is waiting before `ticket`, holds the caller back until it has run.
  void start(Ticket ticket);

  /// Returns when that batch's completion has run. The caller must have passed `require_may_wait`.
  void wait(Ticket ticket);

  /// The same for every batch that has been pushed, and for their loans.
  void settle();

  /// `settle`, when no more work will come: at shutdown and at exit. Does nothing inside a batch.
  void drain();

  /// Waits for the batches that have been pushed, but not for the backlog. Does nothing inside a batch.
  void catch_up();

  /// From inside a completion: keeps its uses alive, and holds back all work that conflicts with them, until
  /// `end_loan`. Meanwhile another thread may touch their memory.
  Ticket lend();

  /// From any thread, without waiting. `last_step` runs on the server first, and must not throw.
  void end_loan(Ticket loan, std::vector<Use> uses, std::function<void()> last_step);

  /// From inside a batch: offers those that wait behind it, and would give the same results before it, to
  /// `try_to_run`. Where that returns false, the batch must be unchanged.
  void run_independent_batches(const std::function<bool(Batch&)>& try_to_run);

  /// Drains, and ends the server thread.
  void stop();

  /// Throw `CallError` if the server is gone, and the second also if waiting for it would never end.
  void require_running() const {
    if (is_forked_child() || stopped_.load(std::memory_order_relaxed)) fail_not_running();
  }
  void require_may_wait() const;
  static void require_unforked();

  /// Whether this thread is doing some server's work.
  static bool is_serving();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Time = std::chrono::steady_clock::time_point;

  static const std::int64_t usual_load;

  template <class Condition>
  bool work_until(Lock& lock, std::condition_variable& news, const Condition& is_done, Time deadline);
  template <class Condition>
  bool help_until(Lock& lock, const Condition& is_done, Time deadline = Time::max());
  [[noreturn]] void fail_not_running() const;
  void settle(bool is_last);
  void wait_for_room(Lock& lock);
  bool run_next(Lock& lock);
  void run(Lock& lock, Work work);
  void retire(Batch& batch);

  StoragePool& pool_;
  std::function<void(Batch&)> execute_;

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable work_finished_;
  std::deque<std::unique_ptr<Batch>> waiting_;
  std::vector<std::unique_ptr<Batch>> spare_;
  Ticket pushed_ = 0;
  Ticket taken_ = 0;  ///< The last that has left `waiting_`.
  const Batch* running_ = nullptr;
  Ticket running_ticket_ = 0;
  std::unique_ptr<Backlog> backlog_;
  std::int64_t allowed_load_ = usual_load;
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace frit::streams
