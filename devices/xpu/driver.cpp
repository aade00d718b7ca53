#include "devices/xpu/driver.h"

#include <string>

#include "devices/allocator.h"
#include "support/error.h"
#include "support/log.h"

namespace frit::devices::xpu {
namespace {

/// Only later loaders can name a result, and those left out here mean a mistake of Frit's.
const char* meaning_of(ze_result_t status) {
  switch (status) {
    case ZE_RESULT_ERROR_DEVICE_LOST: return "the device hung, was reset or was removed";
    case ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET: return "the device needs a reset";
    case ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE: return "the device is in a low power state";
    case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
    case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
    case ZE_RESULT_ERROR_MODULE_BUILD_FAILURE: return "the driver could not compile the kernel";
    case ZE_RESULT_ERROR_INVALID_NATIVE_BINARY: return "the kernel was compiled for another device or driver";
    case ZE_RESULT_ERROR_UNINITIALIZED: return "no GPU driver has started";
    case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE: return "the driver does not support it";
    case ZE_RESULT_ERROR_UNSUPPORTED_SIZE: return "the size is too large for the device";
    default: return "the driver refused it";
  }
}

std::string describe(ze_result_t status) {
  return fmt::format("{} (ze_result_t {:#x})", meaning_of(status), static_cast<unsigned>(status));
}

}  // namespace

const Driver& driver() {
  // Never destroyed: tensors with static lifetimes may free memory while the process ends.
  static const Driver* const loaded = new Driver;
  return *loaded;
}

void warn_unless_done(ze_result_t status, const char* action) noexcept {
  if (status == ZE_RESULT_SUCCESS || status == ZE_RESULT_ERROR_UNINITIALIZED ||
      status == ZE_RESULT_ERROR_DEVICE_LOST) {
    return;
  }
  try {
    log_message(LogLevel::warning, "Level Zero could not {}: {}", action, describe(status));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
  }
}

}  // namespace frit::devices::xpu

template <>
void frit::check_status(ze_result_t status, const char* call) {
  if (status == ZE_RESULT_SUCCESS) return;
  require_not_exiting(call);
  const std::string message = fmt::format("{} failed: {}", call, devices::xpu::describe(status));
  if (status == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY) throw devices::OutOfMemory(message, false);
  throw DeviceError(message);
}
