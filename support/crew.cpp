#include "support/crew.h"

#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "support/deadline.h"
#include "support/float_environment.h"

namespace frit {
namespace {

/// Longer than the kernels that are too small to share, and than the gap between two windows.
constexpr auto patience = std::chrono::microseconds(500);

thread_local Crew* led_crew = nullptr;
thread_local bool is_host_expected = false;

}  // namespace

/// The server takes tasks from the front and the host from the back, so that each meets the memory that it
/// wrote in the kernel before.
class Crew::Loop {
 public:
  Loop(std::int64_t count, const Task& task) : task_(task), left_(count), back_(count) {}

  /// Returns whether there was one.
  bool run_one(bool from_back) {
    if (left_ <= 0 || left_.fetch_sub(1) <= 0) return false;
    try {
      task_(from_back ? --back_ : front_++);
    } catch (...) {
      std::call_once(failed_, [&] { error_ = std::current_exception(); });
    }
    return true;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const Task& task_;
  std::atomic<std::int64_t> left_;
  std::atomic<std::int64_t> front_ = 0;
  std::atomic<std::int64_t> back_;
  std::once_flag failed_;
  std::exception_ptr error_;
};

Crew::Lead::Lead(Crew* crew, bool expects_host) {
  led_crew = crew;
  is_host_expected = expects_host;
}

Crew::Lead::~Lead() { led_crew = nullptr; }

bool Crew::try_run(std::int64_t count, const Task& task, const Spread& spread) {
  Crew* const crew = led_crew;
  if (crew == nullptr || !(crew->waiting == 0 ? is_host_expected : crew->waiting > crew->asleep))
    return false;
  Loop loop(count, task);
  led_crew = nullptr;  // For the loops within this one.
  crew->loop_ = &loop;
  const auto leave = [&] {
    crew->loop_ = nullptr;
    while (crew->is_visited_) std::this_thread::yield();
    led_crew = crew;
  };
  try {
    spread([&](std::int64_t) {
      while (loop.run_one(false)) {
      }
    });
  } catch (...) {
    leave();
    throw;
  }
  leave();
  loop.rethrow();
  return true;
}

bool Crew::help(const std::function<bool()>& goes_on) {
  if (has_helper_.exchange(true)) return false;
  const DefaultFloatEnvironment environment;
  Deadline limit = deadline_in(patience);
  while (goes_on() && !has_passed(limit)) {
    bool has_worked = false;
    if (loop_ != nullptr) {
      is_visited_ = true;
      Loop* const loop = loop_;
      has_worked = loop != nullptr && loop->run_one(true);
      is_visited_ = false;
    }
    if (has_worked) {
      limit = deadline_in(patience);
    } else {
      std::this_thread::yield();
    }
  }
  has_helper_ = false;
  return !has_passed(limit);
}

}  // namespace frit
