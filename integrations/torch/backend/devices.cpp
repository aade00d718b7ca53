#include "devices.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <limits>

#include <c10/util/env.h>
#include <frit/introspection.h>
#include <frit/resources.h>

namespace torch_frit {
namespace {

thread_local c10::DeviceIndex current_index = 0;
std::array<std::atomic<bool>, std::numeric_limits<c10::DeviceIndex>::max() + 1> has_started;

frit::DeviceType chosen_backend() {
  const char* name = std::getenv("FRIT_BACKEND");
  if (name == nullptr || *name == '\0') {
    const std::vector<frit::Device> devices = frit::available_devices();
    const auto accelerator = std::ranges::find_if(
        devices, [](frit::Device device) { return device.type != frit::DeviceType::cpu; });
    return accelerator != devices.end() ? accelerator->type : frit::DeviceType::cpu;
  }
  try {
    return frit::validate_backend_name(name);
  } catch (const frit::InvalidArgument& error) {
    throw frit::InvalidArgument(std::string("FRIT_BACKEND: ") + error.what());
  }
}

/// A launcher gives each of a host's processes the device of its local rank.
void make_cpu_device_for_each_rank() {
  constexpr long most = 32;
  const auto ranks = c10::utils::get_env("LOCAL_WORLD_SIZE");
  if (ranks && c10::utils::get_env("FRIT_CPU_DEVICES").value_or("").empty())
    frit::set_cpu_device_count(
        static_cast<int>(std::clamp(std::strtol(ranks->c_str(), nullptr, 10), 1L, most)));
}

}  // namespace

const std::vector<frit::Device>& all_hardware() {
  static const auto* const hardware = [] {
    const frit::DeviceType backend = chosen_backend();
    if (backend == frit::DeviceType::cpu) make_cpu_device_for_each_rank();
    std::vector<frit::Device> devices = frit::available_devices();
    std::erase_if(devices, [&](frit::Device device) { return device.type != backend; });
    return new std::vector(std::move(devices));
  }();
  return *hardware;
}

c10::DeviceIndex index_of(std::optional<c10::Device> device) {
  TORCH_CHECK(!device || device->type() == device_type, "expected a frit device, but got ", *device);
  const c10::DeviceIndex index = device && device->has_index() ? device->index() : current_index;
  const auto count = std::ssize(all_hardware());
  TORCH_CHECK(index < count, "there is no frit:", int{index}, ": the last device is frit:", count - 1);
  return index;
}

frit::GlobalFusionClient client_of(std::optional<c10::Device> device) {
  const c10::DeviceIndex index = index_of(device);
  const frit::GlobalFusionClient client(all_hardware()[index]);
  if (!has_started[index]) has_started[index] = true;
  return client;
}

std::vector<c10::Device> started_devices() {
  std::vector<c10::Device> devices;
  for (std::size_t index = 0; index < has_started.size(); ++index) {
    if (has_started[index]) devices.emplace_back(device_type, static_cast<c10::DeviceIndex>(index));
  }
  return devices;
}

c10::DeviceIndex exchange_index(c10::DeviceIndex index) noexcept {
  return std::exchange(current_index, index);
}
c10::DeviceIndex unchecked_index() noexcept { return current_index; }

}  // namespace torch_frit
