#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

// A server that works while its host is still issuing ops must leave the host a core: a task that lost its
// core would hold up all the others. When the host comes to wait, it is on that core already, and takes tasks
// sooner than any thread could be woken to do so.

namespace frit {

/// Lets a host that waits take a share of a server's parallel loops.
class Crew {
 public:
  using Task = std::function<void(std::int64_t)>;
  using Spread = std::function<void(const Task& work)>;

  /// While it lives, this thread's `parallel_for` goes through a crew, if one is given.
  class Lead {
   public:
    /// `expects_host` says that the host is busy, and will come.
    Lead(Crew* crew, bool expects_host);
    ~Lead();
    Lead(const Lead&) = delete;
    Lead& operator=(const Lead&) = delete;
  };

  /// Runs the tasks on the threads that `spread` gives work to, and on the host if it comes. Returns false,
  /// with none run, unless this thread leads a crew whose host can be counted on.
  static bool try_run(std::int64_t count, const Task& task, const Spread& spread);

  /// Takes tasks while `goes_on`. Returns false if none came for a while, and the caller had better sleep.
  bool help(const std::function<bool()>& goes_on);

  /// The callers that are waiting, which they count themselves.
  std::atomic<int> waiting = 0;
  std::atomic<int> asleep = 0;  ///< Of those.

 private:
  class Loop;

  std::atomic<Loop*> loop_ = nullptr;
  std::atomic<bool> has_helper_ = false;
  std::atomic<bool> is_visited_ = false;  ///< The helper may be looking at the loop.
};

}  // namespace frit
