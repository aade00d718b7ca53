#pragma once

#include <algorithm>
#include <mutex>
#include <type_traits>

#include <level_zero/ze_ddi.h>

#include "tests/xpu/driver/objects.h"

// The way into the driver. The loader asks it for tables of functions, which `entry` makes.

namespace frit::test_driver {

/// Held during every call, apart from the time that a kernel takes to compile.
std::mutex& big_lock();

/// Counts a call, and says whether it is to fail.
bool should_fail(const char* function);

template <std::size_t Size>
struct Name {
  constexpr Name(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size]{};
};

/// `Body` returns a result, or nothing if it always succeeds.
template <Name Function, auto Body, class... Parameters>
ze_result_t entry(Parameters... arguments) {
  const std::scoped_lock lock(big_lock());
  if (should_fail(Function.text)) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  if constexpr (std::is_void_v<decltype(Body(arguments...))>) {
    Body(arguments...);
    return ZE_RESULT_SUCCESS;
  } else {
    return Body(arguments...);
  }
}

template <class T>
void destroy_handle(const void* handle) {
  destroy(get<T>(handle));
}

/// The loader's validation layer passes over what a driver writes to.
template <class Structure>
void require_type(const Structure* structure, ze_structure_type_t type) {
  require(structure->stype == type, "a structure has the type {:#x} in place of {:#x}",
          static_cast<unsigned>(structure->stype), static_cast<unsigned>(type));
}

}  // namespace frit::test_driver
