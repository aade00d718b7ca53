#include "support/exit.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <ranges>
#include <thread>
#include <vector>

#include "support/deadline.h"
#include "support/error.h"
#include "support/process.h"

// The linker sends libfrit's calls of `__cxa_atexit` here, and `atexit` is one of them.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/, void* /*library*/) {
  return 0;
}

namespace frit {
namespace {

using Tasks = std::vector<std::function<void(int)>>;

constinit std::mutex tasks_mutex;
constinit std::array<Tasks, 3> tasks;

std::atomic<int> library_calls = 0;
std::atomic<Deadline> held_until = never;  ///< Set when the libraries are closed.
thread_local bool is_exiting = false;

void run_stage(ExitStage stage, int status = 0) {
  if (is_forked_child()) return;
  is_exiting = true;
  std::unique_lock lock(tasks_mutex);
  const Tasks due = std::exchange(tasks[static_cast<std::size_t>(stage)], {});
  lock.unlock();
  for (const auto& task : due | std::views::reverse) task(status);
}

void handle_exit(int status, void* /*unused*/) {
  run_stage(ExitStage::start);
  run_stage(ExitStage::handler, status);
  if (is_forked_child() || held_until.load() != never) return;
  held_until = deadline_in(exit_patience);
  poll_until(held_until, [] { return library_calls == 0; });
}

/// `exit` destroys its thread's own objects before it runs any handler.
struct MainThreadWatch {
  ~MainThreadWatch() { run_stage(ExitStage::start); }
};

[[gnu::constructor]] void watch_main_thread() {
  if (!is_main_thread()) return;
  thread_local const MainThreadWatch watch;
}

[[gnu::destructor]] void end_exit() { run_stage(ExitStage::end); }

}  // namespace

void at_exit(ExitStage stage, std::function<void(int)> task) {
  watch_for_fork();
  const std::scoped_lock lock(tasks_mutex);
  tasks[static_cast<std::size_t>(stage)].push_back(std::move(task));
  renew_exit_handler();
}

void renew_exit_handler() { on_exit(handle_exit, nullptr); }

LibraryCall::LibraryCall() {
  ++library_calls;
  is_allowed_ = held_until.load() == never;
  if (is_allowed_) return;
  --library_calls;
  if (!is_exiting) std::this_thread::sleep_until(held_until.load());
}

LibraryCall::~LibraryCall() {
  if (is_allowed_) --library_calls;
}

void require_not_exiting(const char* function) {
  if (held_until.load() != never) fail<DeviceError>("{} cannot be called: the process is exiting", function);
}

}  // namespace frit
