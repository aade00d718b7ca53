#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <dlfcn.h>

#include "tests/harness/child.h"
#include "tests/harness/harness.h"
#include "tests/xpu/driver/controls.h"

// For tests that work only on the test driver. They are hidden, under the tag [.test-driver].

namespace frit::test {

/// A function of a library that the process has loaded.
template <class Function>
Function* loaded_function(const char* library, const char* name) {
  void* handle = library != nullptr ? dlopen(library, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol == nullptr) FAIL("this test needs the test driver: run it through tools/dev xpu");
  dlclose(handle);
  return reinterpret_cast<Function*>(symbol);
}

#define FRIT_DRIVER_CONTROL(name) \
  ::frit::test::loaded_function<decltype(name)>(std::getenv("ZE_ENABLE_ALT_DRIVERS"), #name)

inline std::int64_t calls_of(const char* function) {
  return FRIT_DRIVER_CONTROL(frit_test_xpu_calls)(function);
}
inline std::int64_t live_objects(const char* kind) { return FRIT_DRIVER_CONTROL(frit_test_xpu_live)(kind); }

inline std::int64_t calls_during(const char* function, const std::function<void()>& work) {
  const std::int64_t before = calls_of(function);
  work();
  return calls_of(function) - before;
}

/// Until the end of the scope, a function of the driver fails `count` times after it has worked `skip` times.
class FailingCall {
 public:
  explicit FailingCall(const char* function, std::int64_t skip = 0,
                       std::int64_t count = std::numeric_limits<std::int64_t>::max()) {
    fail_(function, skip, count);
  }
  ~FailingCall() { fail_("", 0, 0); }
  FailingCall(const FailingCall&) = delete;
  FailingCall& operator=(const FailingCall&) = delete;

 private:
  decltype(&frit_test_xpu_fail) fail_ = FRIT_DRIVER_CONTROL(frit_test_xpu_fail);
};

/// Gives the driver what the stream has queued. The driver runs none of it yet.
inline void submit_queued() {
  client().flush_queue();
  ops_run();
}

inline void check_child(const std::string& test_case, const std::vector<std::string>& environment = {}) {
  const ChildResult child = run_child(test_case, environment);
  INFO(child.output);
  CHECK(child.status == 0);
}

}  // namespace frit::test
