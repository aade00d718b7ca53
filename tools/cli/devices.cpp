#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <frit/introspection.h>
#include <nlohmann/json.hpp>

#include "tools/cli/commands.h"

namespace frit::cli {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(Device device, const DeviceProperties& properties) {
  return {{"device", to_string(device)},
          {"ordinal", device_ordinal(device)},
          {"name", properties.name},
          {"architecture", properties.architecture},
          {"memory_bytes", properties.memory_bytes},
          {"l1_cache_bytes", properties.l1_cache_bytes},
          {"l2_cache_bytes", properties.l2_cache_bytes},
          {"l3_cache_bytes", properties.l3_cache_bytes},
          {"compute_units", properties.compute_units},
          {"vector_lanes", properties.vector_lanes},
          {"max_threads_per_block", properties.max_threads_per_block},
          {"max_blocks", properties.max_blocks},
          {"peak_flops", properties.peak_flops},
          {"peak_bytes_per_second", properties.peak_bytes_per_second}};
}

std::string in_units(std::int64_t bytes) {
  if (bytes == 0) return "none";
  const int power = std::clamp(std::ilogb(bytes) / 10, 1, 4);
  return fmt::format("{:.4g} {}iB", std::ldexp(bytes, -10 * power), " KMGT"[power]);
}

void print(Device device, const DeviceProperties& properties) {
  fmt::print("{}: {} ({})\n", to_string(device), properties.name, properties.architecture);
  fmt::print("  memory   {}\n", in_units(properties.memory_bytes));
  fmt::print("  caches   L1 {}, L2 {}, L3 {}\n", in_units(properties.l1_cache_bytes),
             in_units(properties.l2_cache_bytes), in_units(properties.l3_cache_bytes));
  fmt::print("  compute  {} units of {} lanes\n", properties.compute_units, properties.vector_lanes);
  if (device.type != DeviceType::cpu) {
    fmt::print("  launch   up to {} blocks of {} threads\n", properties.max_blocks,
               properties.max_threads_per_block);
  }
  fmt::print("  peak     about {:.0f} GFLOP/s and {:.0f} GB/s\n", properties.peak_flops / 1e9,
             properties.peak_bytes_per_second / 1e9);
}

}  // namespace

void show_devices(bool json) {
  Json report = {{"devices", Json::array()}, {"unavailable", Json::object()}};
  for (const Device device : available_devices()) {
    const DeviceProperties properties = device_properties(device);
    report["devices"].push_back(to_json(device, properties));
    if (!json) print(device, properties);
  }
  for (const DeviceType backend : all_device_types) {
    const std::string reason = unavailable_reason(backend);
    if (reason.empty()) continue;
    report["unavailable"][name_of(backend)] = reason;
    if (!json) fmt::print("{}: unavailable: {}\n", name_of(backend), reason);
  }
  if (json) fmt::print("{}\n", report.dump(2));
}

}  // namespace frit::cli
