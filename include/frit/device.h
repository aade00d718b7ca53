#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <frit/export.h>

namespace frit {

enum class DeviceType : std::uint8_t { cpu, cuda, xpu, rocm };

inline constexpr std::array all_device_types = {DeviceType::cpu, DeviceType::cuda, DeviceType::xpu,
                                                DeviceType::rocm};

/// Names a device. Holding one initialises nothing.
struct FRIT_API Device {
  DeviceType type = DeviceType::cpu;
  int index = 0;

  static constexpr Device cpu(int index = 0) { return {DeviceType::cpu, index}; }
  static constexpr Device cuda(int index = 0) { return {DeviceType::cuda, index}; }
  static constexpr Device xpu(int index = 0) { return {DeviceType::xpu, index}; }
  static constexpr Device rocm(int index = 0) { return {DeviceType::rocm, index}; }

  /// Reads `cpu`, `cuda`, `cuda:1` or `gpu` (the first accelerator). The error lists what is valid here.
  static Device parse(std::string_view text);

  /// By type, and then by index.
  friend constexpr auto operator<=>(const Device&, const Device&) = default;
};

/// Where this thread makes a tensor, or gets a client, if the call names no device. At first it is `cpu:0`.
FRIT_API Device default_device();
/// For this thread. Returns the previous one.
FRIT_API Device set_default_device(Device device);

/// Makes a device this thread's default until the end of the scope.
class DeviceGuard {
 public:
  explicit DeviceGuard(Device device) : previous_(set_default_device(device)) {}
  ~DeviceGuard() { set_default_device(previous_); }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  Device previous_;
};

FRIT_API std::string_view name_of(DeviceType type);

/// Formats as `cuda:0`.
FRIT_API std::string to_string(Device device);

}  // namespace frit

template <>
struct std::hash<frit::Device> {
  std::size_t operator()(frit::Device device) const noexcept {
    return (static_cast<std::size_t>(device.index) << 8) + static_cast<std::size_t>(device.type);
  }
};
