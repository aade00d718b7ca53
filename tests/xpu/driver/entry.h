#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <type_traits>
#include <vector>

#include <level_zero/ze_ddi.h>

#include "tests/xpu/driver/objects.h"

// The way into the driver. The loader asks it for tables of functions, which `entry` makes.

namespace frit::test_driver {

/// Threads get it in the order that they ask. With a plain mutex, one that polls a busy queue would keep the
/// others out of the driver until the queue is empty.
class FairMutex {
 public:
  void lock() {
    const unsigned ticket = tickets_++;
    for (unsigned turn = turn_; turn != ticket; turn = turn_) turn_.wait(turn);
  }

  void unlock() {
    ++turn_;
    turn_.notify_all();
  }

 private:
  std::atomic<unsigned> tickets_ = 0;
  std::atomic<unsigned> turn_ = 0;
};

/// Held during every call, apart from the time that a kernel takes to compile.
FairMutex& big_lock();

/// Counts a call, and returns the failure that a test has asked for, or success.
ze_result_t admit(const char* function);

/// Only one thread at a time may be in a call on a command list or a kernel.
class Exclusive {
 public:
  template <class... Arguments>
  explicit Exclusive(Arguments... arguments) {
    (claim(arguments), ...);
  }
  ~Exclusive();
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;

 private:
  template <class Argument>
  void claim(Argument argument) {
    if constexpr (std::is_same_v<Argument, ze_command_list_handle_t> ||
                  std::is_same_v<Argument, ze_kernel_handle_t>) {
      claim_handle(argument);
    }
  }
  void claim_handle(const void* handle);

  std::vector<const void*> handles_;
};

template <std::size_t Size>
struct Name {
  constexpr Name(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size]{};
};

/// `Body` returns a result, or nothing if it always succeeds.
template <Name Function, auto Body, class... Parameters>
ze_result_t entry(Parameters... arguments) {
  const Exclusive exclusive(arguments...);
  const std::scoped_lock lock(big_lock());
  if (const ze_result_t failure = admit(Function.text); failure != ZE_RESULT_SUCCESS) return failure;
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
