#pragma once

#include <cstdint>
#include <string_view>

#include "support/error.h"

// Tests make things fail by defining one function. In every other program the weak symbol is null, and the
// library exports nothing that could turn failures on.

namespace frit {

enum class FailureSite : std::uint8_t {
  allocation,
  compilation,
  launch,
  capture_begin,
  capture_launch,
  capture_end,
  capture_instantiate,
};

extern "C" [[gnu::weak, gnu::visibility("default")]] bool frit_should_fail(FailureSite site);

inline bool is_failure_injected(FailureSite site) {
  return frit_should_fail != nullptr && frit_should_fail(site);
}

inline void fail_if_injected(FailureSite site, std::string_view what) {
  if (is_failure_injected(site)) fail<DeviceError>("a failure was injected into {}", what);
}

}  // namespace frit
