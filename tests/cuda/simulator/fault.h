#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <cuda.h>
#include <fmt/core.h>

namespace frit::simulator {

/// A misuse of the driver or of the device, with the status that a real driver would give.
class Fault : public std::runtime_error {
 public:
  template <class... Args>
  Fault(CUresult status, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), status_(status) {}

  CUresult status() const { return status_; }

 private:
  CUresult status_;
};

inline void require(bool condition, const char* rule, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Fault(status, "{}", rule);
}

}  // namespace frit::simulator
