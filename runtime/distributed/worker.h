#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>

#include "support/deadline.h"

namespace frit::distributed {

/// A thread for calls that block, which runs its tasks in order and sleeps when it has none. Nothing ever
/// joins it, since a task may never return. Thread-safe.
class Worker {
 public:
  /// `name` has 15 characters at most.
  static Worker& start(const char* name);

  /// `task` must not throw.
  void post(std::function<void()> task);

  /// Waits for the task, and rethrows what it throws.
  void run(std::function<void()> task) { submit(std::move(task)).get(); }

  /// The same, but returns false at the deadline. The task then goes on, so it must own what it uses.
  [[nodiscard]] bool run_until(std::function<void()> task, Deadline deadline);

  /// The last call: the worker destroys itself after the tasks that it has.
  void retire() { post(nullptr); }

 private:
  Worker() = default;
  std::future<void> submit(std::function<void()> task);
  void serve();

  std::mutex mutex_;
  std::condition_variable task_arrived_;
  std::deque<std::function<void()>> tasks_;
};

}  // namespace frit::distributed
