#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "streams/backlog.h"
#include "streams/line.h"
#include "support/crew.h"
#include "support/process.h"
#include "support/waiting.h"

namespace frit::streams {

/// Runs one device's batches, a turn at a time, in the order that the line and the backlog choose. The server
/// thread runs the turns, but a caller who has to wait anyway takes over and saves two thread hops.
class Dispatcher {
 public:
  /// All that this folder asks of the ones above it.
  class Server {
   public:
    /// Works on a batch until it is finished, or can pause after the deadline, and returns which. The batch's
    /// next turn may come on another thread, and after other batches' turns. It must not throw.
    virtual bool take_turn(Batch& batch, Deadline pause) = 0;
    /// Starts the collectives that are waiting for company. `is_last` says that no more work will come.
    virtual void keep_promises(bool is_last) = 0;

   protected:
    ~Server() = default;
  };

  Dispatcher(StoragePool& pool, Server& server);

  /// From any thread.
  void call_in_promises(bool is_last = false) {
    if (!pool_.promises().call_in()) return;
    server_.keep_promises(is_last);
    wake();
  }

  /// Puts a batch last in line, and leaves an empty one in its place. `seal` runs at the moment that its
  /// place is fixed. Nothing runs until `start` or `wait`.
  Ticket push(std::unique_ptr<Batch>& batch, const std::function<void()>& seal);
  /// Likewise for a completion that belongs to no stream.
  Ticket push(std::function<void(const Batch&)> completion, Purpose purpose = Purpose::work);

  void wake() { work_arrived_.notify_one(); }
  /// The callers that wait too.
  void wake_anyone() {
    work_finished_.notify_all();
    wake();
  }

  /// Wakes the server. If too much is waiting before `ticket`, holds the caller back until it has run.
  void start(Ticket ticket, Interruption interruption = Interruption::barred);
  /// Whether nothing before `ticket` is in line, running or parked.
  bool has_passed_all_before(Ticket ticket);

  /// Returns when that batch's completion has run, unless the host interrupts. The caller must have passed
  /// `require_may_wait`.
  void wait(Ticket ticket);

  /// The same for every batch that has been pushed, and for their loans.
  void settle();

  /// `settle`, when no more work will come. Does nothing inside a batch.
  void drain();
  /// The same at exit, which leaves out the last batches if the host could not tell that they ran.
  void drain_what_is_visible();

  /// At exit: waits for the running turn, and lets no other thread take one for `exit_patience`.
  void keep_other_threads_out();

  /// Waits for the batches that have been pushed, but not for the backlog. Does nothing inside a batch.
  void catch_up();

  /// From inside a completion: keeps its uses alive, and holds back all work that conflicts with them, until
  /// `end_loan`. Meanwhile another thread may touch their memory.
  Ticket lend();

  /// From any thread, which then calls `wake_anyone`. `last_step`, if there is one, gets the uses on the
  /// server first, and must not throw.
  using LastStep = std::function<void(std::span<const Use>)>;
  void end_loan(Ticket loan, LastStep last_step);

  /// From inside a batch: offers those that have not begun, and would give the same results before it, to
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

  static constexpr std::int64_t usual_load = 32 * Backlog::load_of_a_batch;

  template <class Condition>
  bool work_until(Lock& lock, std::condition_variable& news, const Condition& is_done, Deadline deadline);
  template <class Condition>
  bool help_until(const Condition& is_done, Interruption interruption, Deadline deadline = never);
  bool help_with_turn(Lock& lock, Deadline deadline);
  [[noreturn]] void fail_not_running() const;
  Ticket newest();
  void settle(Ticket last, bool is_last);
  bool has_passed_through(Ticket last) const;
  void wait_for_room(Interruption interruption);
  bool is_kept_out() const;
  bool run_next(Lock& lock);
  bool run(Lock& lock, Ticket ticket, Batch& batch, Deadline pause, bool is_excerpt);
  void take_back_loans();
  void finish(std::unique_ptr<Batch> batch);
  void retire(Batch& batch);

  StoragePool& pool_;
  Server& server_;

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable work_finished_;
  Line line_;
  Backlog backlog_;
  std::vector<std::pair<Ticket, LastStep>> ended_loans_;
  std::vector<std::unique_ptr<Batch>> spare_;
  const Batch* running_ = nullptr;
  Ticket running_ticket_ = 0;
  std::int64_t allowed_load_ = usual_load;
  std::thread::id exiting_thread_;
  Deadline kept_out_until_;
  Crew crew_;
  std::atomic<std::uint64_t> turns_ = 0;  ///< That have ended.
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace frit::streams
