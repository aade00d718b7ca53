#include "tests/xpu/driver/entry.h"

#include <limits>
#include <string>

#include "tests/xpu/driver/controls.h"

namespace frit::test_driver {
namespace {

struct Failure {
  std::string function;
  std::int64_t skip = 0;
  std::int64_t count = 0;
};

/// `FUNCTION` fails always, and `FUNCTION:N` at its Nth call.
Failure parse_failure(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return {text, 0, std::numeric_limits<std::int64_t>::max()};
  return {text.substr(0, colon), std::stoll(text.substr(colon + 1)) - 1, 1};
}

struct Calls {
  std::map<std::string, std::int64_t> counts;
  Failure failure = parse_failure(setting("FAIL"));
};

Calls& calls() {
  static auto* const state = new Calls;
  return *state;
}

}  // namespace

std::mutex& big_lock() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

bool should_fail(const char* function) {
  ++calls().counts[function];
  Failure& failure = calls().failure;
  return failure.function == function && failure.skip-- <= 0 && failure.count-- > 0;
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
