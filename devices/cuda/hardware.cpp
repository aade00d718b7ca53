#include "devices/cuda/hardware.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace frit::devices::cuda {
namespace {

struct Architecture {
  int capability;
  int ptx;        ///< The first PTX version with this target, but at least 8.1, for its 32 KB of parameters.
  int f32_units;  ///< Of one multiprocessor.
};

// A driver compiles PTX for any later device, and knows the PTX of each device that it runs.
constexpr auto architectures = std::to_array<Architecture>({{70, 81, 64},
                                                            {72, 81, 64},
                                                            {75, 81, 64},
                                                            {80, 81, 64},
                                                            {86, 81, 128},
                                                            {87, 81, 128},
                                                            {89, 81, 128},
                                                            {90, 81, 128},
                                                            {100, 86, 128},
                                                            {103, 88, 128},
                                                            {110, 90, 128},
                                                            {120, 87, 128},
                                                            {121, 88, 128}});

Architecture newest_for(int capability, const char* device_name) {
  const auto* newer = std::ranges::upper_bound(architectures, capability, {}, &Architecture::capability);
  if (newer == architectures.begin()) {
    fail<DeviceError>("{} has compute capability {}.{}, and Frit needs 7.0 or later", device_name,
                      capability / 10, capability % 10);
  }
  return *std::prev(newer);
}

int attribute_of(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  driver().get_device_attribute(&value, which, device);
  return value;
}

}  // namespace

int compute_capability(CUdevice device) {
  return (10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
         attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

driver_api::Hardware inspect(CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) { return attribute_of(device, which); };
  std::array<char, 256> name{};
  driver().get_device_name(name.data(), name.size() - 1, device);
  std::size_t memory_bytes = 0;
  driver().get_device_memory(&memory_bytes, device);

  const Architecture architecture = newest_for(compute_capability(device), name.data());
  const std::string processor = fmt::format("sm_{}", architecture.capability);
  const codegen::gpu::Dialect& dialect =
      architecture.capability >= 80 ? codegen::gpu::nvptx_sm_80 : codegen::gpu::nvptx_sm_70;
  const int units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const int grid_width = attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  const double clock = 1e3 * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  const double transfers_per_second = 2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  return {
      .properties = {.name = name.data(),
                     .architecture = processor,
                     .memory_bytes = static_cast<std::int64_t>(memory_bytes),
                     .l1_cache_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
                     .l2_cache_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
                     .compute_units = units,
                     .vector_lanes = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
                     .max_threads_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                     .max_blocks = std::int64_t{grid_width} * attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                     .peak_flops = 2 * clock * units * architecture.f32_units,
                     .peak_bytes_per_second =
                         transfers_per_second * attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8},
      .dialect = dialect,
      .machine = {&dialect.set, processor, fmt::format("+ptx{}", architecture.ptx)},
      .max_grid_width = grid_width};
}

}  // namespace frit::devices::cuda
