#include "devices/cuda/driver.h"

#include <algorithm>
#include <array>
#include <string>

#include "devices/allocator.h"
#include "support/error.h"
#include "support/log.h"

namespace frit::devices::cuda {
namespace {

/// After one of these, every call in the process fails in the same way.
bool is_sticky(CUresult status) {
  constexpr std::array sticky = {
      CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
      CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
      CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED};
  return std::ranges::count(sticky, status) > 0;
}

std::string describe(CUresult status) {
  const char* name = nullptr;
  const char* text = nullptr;
  const bool is_known = driver().get_error_name.attempt(status, &name) == CUDA_SUCCESS &&
                        driver().get_error_text.attempt(status, &text) == CUDA_SUCCESS;
  return is_known ? fmt::format("{} ({})", text, name) : fmt::format("error {}", static_cast<int>(status));
}

}  // namespace

const Driver& driver() {
  // Never destroyed: tensors with static lifetimes may free memory while the process ends.
  static const Driver* const loaded = new Driver;
  return *loaded;
}

void warn_unless_done(CUresult status, const char* action) noexcept {
  if (status == CUDA_SUCCESS || status == CUDA_ERROR_DEINITIALIZED) return;
  try {
    log_message(LogLevel::warning, "CUDA could not {}: {}", action, describe(status));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
  }
}

}  // namespace frit::devices::cuda

template <>
void frit::check_status(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  require_not_exiting(call);
  // Loading a kernel and building a graph take memory too, of which the pool may have plenty.
  if (status == CUDA_ERROR_OUT_OF_MEMORY)
    throw devices::OutOfMemory(fmt::format("{} failed: {}", call, devices::cuda::describe(status)), false);
  fail<DeviceError>(
      "{} failed: {}{}", call, devices::cuda::describe(status),
      devices::cuda::is_sticky(status)
          ? "; an earlier kernel caused this, and CUDA stays unusable until the process restarts"
          : "");
}
