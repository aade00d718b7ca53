#include "devices/registry.h"

#include <array>
#include <atomic>
#include <mutex>

#include "support/error.h"

namespace frit::devices {

// In the order of `DeviceType`. Each is defined in its device's folder.
extern const BackendFactory cpu_factory, cuda_factory, xpu_factory, rocm_factory;
constexpr std::array<const BackendFactory*, all_device_types.size()> factories = {
    &cpu_factory, &cuda_factory, &xpu_factory, &rocm_factory};

namespace {

std::atomic<int> chosen_cpu_count = 0;

const BackendFactory& factory_of(DeviceType type) { return *factories.at(static_cast<std::size_t>(type)); }

Availability probe(DeviceType type) {
  try {
    return {factory_of(type).count_devices(), ""};
  } catch (const DeviceError& error) {
    return {0, error.what()};
  }
}

}  // namespace

std::string_view registered_name(DeviceType type) { return factory_of(type).name; }

void choose_cpu_count(int count) { chosen_cpu_count = count; }

Availability availability(DeviceType type) {
  if (type == DeviceType::cpu && chosen_cpu_count != 0) return {chosen_cpu_count};
  struct Answer {
    std::once_flag once;
    Availability availability;
  };
  static auto* const answers = new std::array<Answer, all_device_types.size()>;
  Answer& answer = answers->at(static_cast<std::size_t>(type));
  std::call_once(answer.once, [&] { answer.availability = probe(type); });
  return answer.availability;
}

std::unique_ptr<Backend> open_backend(Device device) {
  const auto [count, reason] = availability(device.type);
  if (count == 0) fail<DeviceError>("{} is unavailable: {}", to_string(device), reason);
  if (device.index < 0 || device.index >= count) {
    fail<DeviceError>("there is no {}: the last is {}", to_string(device),
                      to_string(Device{device.type, count - 1}));
  }
  return factory_of(device.type).open(device.index);
}

}  // namespace frit::devices
