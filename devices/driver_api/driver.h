#pragma once

#include <algorithm>
#include <string>

#include <frit/introspection.h>

#include "devices/allocator.h"
#include "devices/codegen/gpu/dialect.h"
#include "support/error.h"
#include "support/log.h"
#include "support/shared_library.h"

// This folder is the host side of a GPU whose driver has the shape of CUDA's, as HIP does. Its classes are
// templates over a `Driver`, so each call is checked against each vendor's own headers.
//
// A `Driver` gives the vendor's handle types and constants, and imports its functions under common names.
// What the vendors do differently is a member function: entering a context, pinning memory, loading a module
// and describing a kernel node. `cuda/driver.h` is the model.

namespace frit::devices::driver_api {

/// What a device is, and what to generate for it.
struct Hardware {
  DeviceProperties properties;
  const codegen::gpu::Dialect& dialect;
  codegen::Machine machine;
  int max_grid_width = 0;
};

/// The blocks of a launch.
struct LaunchShape {
  unsigned grid_width = 0;
  unsigned grid_height = 0;
  unsigned threads = 0;
  unsigned shared_bytes = 0;

  friend bool operator==(const LaunchShape&, const LaunchShape&) = default;
};

/// Loads the driver on first use. Throws `DeviceError` if there is none.
template <class Driver>
const Driver& driver() {
  // Never destroyed: tensors with static lifetimes may free memory while the process ends.
  static const Driver* const loaded = new Driver;
  return *loaded;
}

template <class Driver>
std::string describe(typename Driver::Status status) {
  const char* name = nullptr;
  const char* text = nullptr;
  const bool is_known = driver<Driver>().get_error_name.attempt(status, &name) == Driver::success &&
                        driver<Driver>().get_error_text.attempt(status, &text) == Driver::success;
  return is_known ? fmt::format("{} ({})", text, name) : fmt::format("error {}", static_cast<int>(status));
}

/// The body of a driver's `check_status`.
template <class Driver>
void throw_unless_done(typename Driver::Status status, const char* call) {
  if (status == Driver::success) return;
  require_not_exiting(call);
  const std::string message = fmt::format("{} failed: {}", call, describe<Driver>(status));
  // Loading a kernel and building a graph take memory too, of which the pool may have plenty.
  if (status == Driver::out_of_memory) throw OutOfMemory(message, false);
  if (std::ranges::count(Driver::sticky_failures, status) == 0) fail<DeviceError>("{}", message);
  fail<DeviceError>("{}; an earlier kernel caused this, and {} stays unusable until the process restarts",
                    message, Driver::name);
}

/// For destructors: logs a failure, unless it only says that the process is ending.
template <class Driver>
void warn_unless_done(typename Driver::Status status, const char* action) noexcept {
  if (status == Driver::success || status == status_after_exit<typename Driver::Status>) return;
  try {
    log_message(LogLevel::warning, "{} could not {}: {}", Driver::name, action, describe<Driver>(status));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
  }
}

}  // namespace frit::devices::driver_api
