#include "devices/cuda/driver.h"

#include <string>

#include "support/error.h"
#include "support/log.h"

namespace frit::devices::cuda {
namespace {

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
  if (status != CUDA_SUCCESS) fail<DeviceError>("{} failed: {}", call, devices::cuda::describe(status));
}
