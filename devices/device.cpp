#include <algorithm>
#include <atomic>
#include <charconv>
#include <utility>

#include <fmt/ranges.h>
#include <frit/device.h>
#include <frit/introspection.h>

#include "devices/registry.h"
#include "support/error.h"
#include "support/settings.h"

namespace frit {
namespace {

std::optional<int> parse_index(std::string_view text) {
  int index = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), index);
  if (error != std::errc() || rest != text.end() || index < 0) return std::nullopt;
  return index;
}

enum class Owner : std::uint8_t { nobody, distributed, mpi };
std::atomic<Owner> mapping_owner = Owner::nobody;

thread_local Device default_of_thread = Device::cpu();

/// As the launchers of Open MPI, MPICH and Slurm give it; 0 in a process that none of them started.
int local_rank() {
  for (const char* variable : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    const std::optional<std::string> text = text_setting(variable);
    if (!text) continue;
    if (const std::optional<int> rank = parse_index(*text)) return *rank;
    fail("{}: '{}' is not a rank", variable, *text);
  }
  return 0;
}

bool is_available(DeviceType type) { return devices::availability(type).count > 0; }

[[noreturn]] void reject_backend(std::string_view name, std::string_view problem) {
  std::vector<std::string_view> valid;
  for (const DeviceType type : all_device_types) {
    if (is_available(type)) valid.push_back(name_of(type));
  }
  if (valid.size() > 1) valid.emplace_back("gpu");
  fail("the back end '{}' is {}; valid here: {}", name, problem, fmt::join(valid, ", "));
}

}  // namespace

std::string_view name_of(DeviceType type) { return devices::registered_name(type); }

std::string to_string(Device device) { return fmt::format("{}:{}", name_of(device.type), device.index); }

Device default_device() { return default_of_thread; }
Device set_default_device(Device device) { return std::exchange(default_of_thread, device); }

Device Device::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  Device device = {validate_backend_name(text.substr(0, colon))};
  const int count = devices::availability(device.type).count;
  if (colon == std::string_view::npos) {
    if (device.type != DeviceType::cpu && mapping_owner == Owner::mpi) device.index = local_rank() % count;
    return device;
  }
  device.index = parse_index(text.substr(colon + 1)).value_or(count);
  if (device.index >= count) {
    fail("there is no device '{}': the index must be from 0 to {}", text, count - 1);
  }
  return device;
}

DeviceType validate_backend_name(std::string_view name) {
  for (const DeviceType type : all_device_types) {
    if (name == "gpu" && type != DeviceType::cpu && is_available(type)) return type;
    if (name != name_of(type)) continue;
    if (!is_available(type)) reject_backend(name, fmt::format("unavailable ({})", unavailable_reason(type)));
    return type;
  }
  reject_backend(name, name == "gpu" ? "unavailable (there is no accelerator)" : "unknown");
}

void claim_gpu_device_mapping(std::string_view owner) {
  if (owner != "distributed" && owner != "mpi") {
    fail("claim_gpu_device_mapping: '{}' is not valid; use distributed or mpi", owner);
  }
  const Owner claimant = owner == "mpi" ? Owner::mpi : Owner::distributed;
  Owner holder = Owner::nobody;
  if (!mapping_owner.compare_exchange_strong(holder, claimant) && holder != claimant) {
    fail("claim_gpu_device_mapping: {} cannot map processes to GPUs, because {} already does", owner,
         holder == Owner::mpi ? "mpi" : "distributed");
  }
}

std::string unavailable_reason(DeviceType backend) { return devices::availability(backend).reason; }

std::vector<Device> available_devices() {
  std::vector<Device> all;
  for (const DeviceType type : all_device_types) {
    for (int index = 0; index < devices::availability(type).count; ++index) all.push_back({type, index});
  }
  return all;
}

int device_ordinal(Device device) {
  const std::vector<Device> all = available_devices();
  const auto found = std::ranges::find(all, device);
  if (found == all.end()) fail("device_ordinal: there is no {}", to_string(device));
  return static_cast<int>(found - all.begin());
}

}  // namespace frit
