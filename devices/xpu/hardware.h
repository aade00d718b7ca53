#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <frit/introspection.h>

#include "devices/xpu/driver.h"

namespace frit::devices::xpu {

/// What a device is, and its limits.
struct Hardware {
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t device = nullptr;
  DeviceProperties properties;
  /// Differs between any two devices or drivers that cannot share a compiled kernel.
  std::string binary_format;
  // The ordinals of two queue groups, which are the same if the device has no engine that only copies.
  std::uint32_t compute_group = 0;
  std::uint32_t copy_group = 0;
  std::uint32_t compute_engines = 1;  ///< Only queues on different ones run at the same time.
  std::int64_t max_grid_width = 0;
  std::int64_t max_grid_height = 0;
  std::int64_t max_allocation_bytes = 0;
  bool can_exceed_max_allocation = false;
  bool has_f64 = false;
  bool has_64_bit_atomics = false;
  double tick_seconds = 0;
  int timer_bits = 64;
};

/// The GPUs that can run Frit's kernels, over all drivers. Throws `DeviceError` with the reason if there is
/// none.
std::vector<Hardware> discover();

}  // namespace frit::devices::xpu
