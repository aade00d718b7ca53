#include "devices/driver_api/backend.h"

#include <algorithm>
#include <limits>

#include "devices/rocm/driver.h"

namespace frit::devices {
namespace rocm {
namespace {

/// For a target id such as `gfx942:sramecc+:xnack-`, in which a feature's sign follows its name.
codegen::Machine machine_for(const codegen::InstructionSet& set, std::string target_id) {
  std::string features = fmt::format("+wavefrontsize{}", set.lanes);
  for (std::size_t colon = 0; (colon = target_id.rfind(':')) != std::string::npos; target_id.resize(colon)) {
    features +=
        fmt::format(",{}{}", target_id.back(), target_id.substr(colon + 1, target_id.size() - colon - 2));
  }
  return {&set, target_id, features};
}

driver_api::Hardware inspect(int device) {
  hipDeviceProp_t card{};
  driver().get_properties(&card, device);
  const codegen::gpu::Dialect& dialect =
      card.warpSize == 64 ? codegen::gpu::amdgcn_wave64 : codegen::gpu::amdgcn_wave32;
  const codegen::Machine machine = machine_for(dialect.set, card.gcnArchName);
  if (card.major < 9 || !codegen::is_known_processor(machine)) {
    fail<DeviceError>("{} is a {}, and Frit needs a gfx900 or later that LLVM {} knows", card.name,
                      machine.processor, codegen::llvm_version());
  }
  // A launch counts its threads along each axis in 32 bits.
  const int grid_width = std::min<std::int64_t>(
      card.maxGridSize[0], std::numeric_limits<std::uint32_t>::max() / codegen::gpu::max_block_threads);
  // With waves of 32, HIP counts a pair of compute units as one.
  const int f32_units = card.warpSize == 64 ? 64 : 128;
  return {.properties = {.name = card.name,
                         .architecture = card.gcnArchName,
                         .memory_bytes = static_cast<std::int64_t>(card.totalGlobalMem),
                         .l1_cache_bytes = static_cast<std::int64_t>(card.sharedMemPerBlock),
                         .l2_cache_bytes = card.l2CacheSize,
                         .compute_units = card.multiProcessorCount,
                         .vector_lanes = card.warpSize,
                         .max_threads_per_block = card.maxThreadsPerBlock,
                         .max_blocks = std::int64_t{grid_width} * card.maxGridSize[1],
                         .peak_flops = 2e3 * card.clockRate * card.multiProcessorCount * f32_units,
                         .peak_bytes_per_second = 2e3 * card.memoryClockRate * card.memoryBusWidth / 8},
          .dialect = dialect,
          .machine = machine,
          .max_grid_width = grid_width};
}

int count_devices() {
  int count = 0;
  driver().count_devices(&count);
  if (count == 0) fail<DeviceError>("HIP reports no device");
  for (int device = 0; device < count; ++device) inspect(device);
  return count;
}

std::unique_ptr<Backend> open(int index) {
  return std::make_unique<driver_api::DriverBackend<Driver>>(index, inspect(index));
}

}  // namespace
}  // namespace rocm

extern const BackendFactory rocm_factory = {
    .name = "rocm", .count_devices = rocm::count_devices, .open = rocm::open};

}  // namespace frit::devices
