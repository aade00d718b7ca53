#include "tests/trials/failure_injection.h"

#include <atomic>
#include <mutex>

namespace frit {
namespace {

std::mutex mutex;
std::atomic<trials::FailureInjection*> current = nullptr;

}  // namespace

bool frit_should_fail(FailureSite site) {
  if (current == nullptr) return false;
  const std::scoped_lock lock(mutex);
  trials::FailureInjection* injection = current;
  if (injection == nullptr || !injection->should_fail_(site)) return false;
  ++injection->count_;
  return true;
}

namespace trials {

FailureInjection::FailureInjection(std::function<bool(FailureSite)> should_fail)
    : should_fail_(std::move(should_fail)) {
  current = this;
}

FailureInjection::~FailureInjection() {
  const std::scoped_lock lock(mutex);
  current = nullptr;
}

std::int64_t FailureInjection::count() const {
  const std::scoped_lock lock(mutex);
  return count_;
}

}  // namespace trials
}  // namespace frit
