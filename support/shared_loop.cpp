#include "support/shared_loop.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "support/float_environment.h"

namespace frit {
namespace {

/// A helper that comes after the end finds no index left, and so never touches the task.
class SharedLoop {
 public:
  SharedLoop(std::int64_t count, const std::function<void(std::int64_t)>& task)
      : count_(count), task_(task) {}

  void work() {
    const DefaultFloatEnvironment environment;
    for (std::int64_t index = next_++; index < count_; index = next_++) {
      attempt([&] { task_(index); });
      if (++finished_ == count_) finished_.notify_one();
    }
  }

  void attempt(const auto& step) {
    try {
      step();
    } catch (...) {
      std::call_once(failed_, [&] { error_ = std::current_exception(); });
    }
  }

  void finish() {
    for (std::int64_t seen = finished_; seen < count_; seen = finished_) finished_.wait(seen);
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  const std::int64_t count_;
  const std::function<void(std::int64_t)>& task_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<std::int64_t> finished_ = 0;
  std::once_flag failed_;
  std::exception_ptr error_;
};

}  // namespace

void run_shared_loop(std::int64_t count, const std::function<void(std::int64_t)>& task, int helpers,
                     const TaskEnqueuer& enqueue) {
  const auto loop = std::make_shared<SharedLoop>(count, task);
  loop->attempt([&] {
    for (std::int64_t i = 0; i < std::min<std::int64_t>(helpers, count - 1); ++i)
      enqueue([loop] { loop->work(); });
  });
  loop->work();
  loop->finish();
}

}  // namespace frit
