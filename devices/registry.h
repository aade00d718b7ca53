#pragma once

#include <memory>
#include <string>

#include <frit/device.h>

#include "devices/backend.h"

namespace frit::devices {

struct Availability {
  int count = 0;
  std::string reason;  ///< Why the count is 0.
};

std::string_view registered_name(DeviceType type);

/// Asks the driver once. Thread-safe.
Availability availability(DeviceType type);

inline constexpr int max_cpu_devices = 32;
/// Replaces the CPU's answer. Thread-safe.
void choose_cpu_count(int count);

/// Throws `DeviceError` if there is no such device.
std::unique_ptr<Backend> open_backend(Device device);

}  // namespace frit::devices
