#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <frit/export.h>

namespace frit {

enum class DeviceType : std::uint8_t { cpu, cuda, xpu };

inline constexpr std::array all_device_types = {DeviceType::cpu, DeviceType::cuda, DeviceType::xpu};

/// Names a device. Holding one initialises nothing.
struct FRIT_API Device {
  DeviceType type = DeviceType::cpu;
  int index = 0;

  static constexpr Device cpu(int index = 0) { return {DeviceType::cpu, index}; }
  static constexpr Device cuda(int index = 0) { return {DeviceType::cuda, index}; }
  static constexpr Device xpu(int index = 0) { return {DeviceType::xpu, index}; }

  /// Reads `cpu`, `cuda`, `cuda:1` or `gpu` (the first accelerator). The error lists what is valid here.
  static Device parse(std::string_view text);

  friend constexpr bool operator==(const Device&, const Device&) = default;
};

FRIT_API std::string_view name_of(DeviceType type);

/// Formats as `cuda:0`.
FRIT_API std::string to_string(Device device);

}  // namespace frit
