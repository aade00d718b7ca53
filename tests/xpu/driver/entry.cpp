#include "tests/xpu/driver/entry.h"

#include <limits>
#include <set>
#include <string>

#include "tests/harness/teardown.h"
#include "tests/xpu/driver/controls.h"

namespace frit::test_driver {
namespace {

struct Failure {
  std::string function;
  std::int64_t skip = 0;
  std::int64_t count = 0;
};

struct Calls {
  std::map<std::string, std::int64_t> counts;
  Failure failure = {setting("FAIL"), 0, std::numeric_limits<std::int64_t>::max()};
  bool is_device_lost = false;

  std::mutex claims_mutex;
  std::set<const void*> claimed;
};

Calls& calls() {
  static auto* const state = new Calls;
  return *state;
}

}  // namespace

FairMutex& big_lock() {
  static auto* const mutex = new FairMutex;
  return *mutex;
}

ze_result_t admit(const char* function) {
  frit::test::require_not_torn_down<Failure>("Level Zero");
  ++calls().counts[function];
  if (calls().is_device_lost) return ZE_RESULT_ERROR_DEVICE_LOST;
  Failure& failure = calls().failure;
  const bool fails = failure.function == function && failure.skip-- <= 0 && failure.count-- > 0;
  return fails ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : ZE_RESULT_SUCCESS;
}

void Exclusive::claim_handle(const void* handle) {
  const std::scoped_lock lock(calls().claims_mutex);
  require(calls().claimed.insert(handle).second, "two threads use a command list or a kernel at once");
  handles_.push_back(handle);
}

Exclusive::~Exclusive() {
  const std::scoped_lock lock(calls().claims_mutex);
  for (const void* handle : handles_) calls().claimed.erase(handle);
}

}  // namespace frit::test_driver

using namespace frit::test_driver;

std::int64_t frit_test_xpu_calls(const char* function) {
  const std::scoped_lock lock(big_lock());
  return calls().counts[function];
}

std::int64_t frit_test_xpu_live(const char* kind) {
  const std::scoped_lock lock(big_lock());
  return std::ranges::count_if(objects(), [&](const auto& item) { return item.second->kind == kind; });
}

void frit_test_xpu_fail(const char* function, std::int64_t skip, std::int64_t count) {
  const std::scoped_lock lock(big_lock());
  calls().failure = {function, skip, count};
}

void frit_test_xpu_lose_device() {
  const std::scoped_lock lock(big_lock());
  calls().is_device_lost = true;
}
