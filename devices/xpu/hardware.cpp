#include "devices/xpu/hardware.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include <fmt/ranges.h>

#include "devices/codegen/gpu/dialect.h"
#include "support/error.h"
#include "support/log.h"

namespace frit::devices::xpu {
namespace {

/// Level Zero gives a list in two calls: its length, and then its items, whose types the caller has set.
template <class Item, class Function, class... Owner>
std::vector<Item> list(const Item& blank, const Function& function, Owner... owner) {
  std::uint32_t count = 0;
  function(owner..., &count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) function(owner..., &count, items.data());
  items.resize(count);
  return items;
}

template <class Properties, class Owner>
Properties ask(const LibraryFunction<ze_result_t(Owner, Properties*)>& function, Owner owner,
               ze_structure_type_t type) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
  Properties properties = {.stype = type};
  function(owner, &properties);
  return properties;
}

/// All that the driver says about a device.
struct Report {
  explicit Report(ze_device_handle_t handle)
      : handle(handle),
        device(ask(driver().get_device_properties, handle, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES)),
        compute(ask(driver().get_compute_properties, handle, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES)),
        module(ask(driver().get_module_properties, handle, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES)),
        memories(list(ze_device_memory_properties_t{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES},
                      driver().get_memories, handle)),
        caches(list(ze_device_cache_properties_t{ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES},
                    driver().get_caches, handle)),
        queue_groups(
            list(ze_command_queue_group_properties_t{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
                 driver().get_queue_groups, handle)) {}

  /// The ordinal of the first that copies, and that computes or does not.
  std::optional<std::uint32_t> find_queue_group(bool computes) const {
    for (std::uint32_t ordinal = 0; ordinal < queue_groups.size(); ++ordinal) {
      const auto has = [&](auto flag) { return (queue_groups[ordinal].flags & flag) != 0; };
      if (has(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY) &&
          has(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) == computes)
        return ordinal;
    }
    return std::nullopt;
  }

  ze_device_handle_t handle;
  ze_device_properties_t device;
  ze_device_compute_properties_t compute;
  ze_device_module_properties_t module;
  std::vector<ze_device_memory_properties_t> memories;
  std::vector<ze_device_cache_properties_t> caches;
  std::vector<ze_command_queue_group_properties_t> queue_groups;
};

/// What Frit's kernels need and the device lacks; empty if nothing.
std::string lack_of(const Report& report) {
  using codegen::gpu::max_block_threads;
  using codegen::gpu::max_shared_bytes;
  const ze_device_compute_properties_t& compute = report.compute;
  const std::span widths(compute.subGroupSizes, compute.numSubGroupSizes);
  if (!report.find_queue_group(true)) return "a queue that computes and copies";
  if (report.module.spirvVersionSupported < ZE_MAKE_VERSION(1, 2)) return "SPIR-V 1.2";
  if ((report.module.flags & ZE_DEVICE_MODULE_FLAG_FP16) == 0) return "f16";
  constexpr ze_device_fp_flags_t ieee = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN |
                                        ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST | ZE_DEVICE_FP_FLAG_FMA;
  if ((report.module.fp32flags & ieee) != ieee) return "f32 with IEEE 754's values, rounding and FMA";
  if (std::ranges::count(widths, codegen::gpu::spirv.warp_width()) == 0) {
    return fmt::format("sub-groups of {}", codegen::gpu::spirv.warp_width());
  }
  if (std::min(compute.maxTotalGroupSize, compute.maxGroupSizeX) < max_block_threads) {
    return fmt::format("work-groups of {}", max_block_threads);
  }
  if (compute.maxSharedLocalMemory < max_shared_bytes)
    return fmt::format("{} bytes of local memory", max_shared_bytes);
  return "";
}

/// `maxBusWidth` is of no use for this: Intel's driver puts the bits of an address there.
double bandwidth_of(const Report& report) {
  ze_device_memory_ext_properties_t extra = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES};
  ze_device_memory_properties_t first = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES,
                                         .pNext = &extra};
  std::uint32_t count = 1;
  driver().get_memories(report.handle, &count, &first);
  return extra.bandwidthUnit == ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC ? 1e9 * extra.readBandwidth : 0;
}

DeviceProperties properties_of(const Report& report) {
  const ze_device_properties_t& device = report.device;
  const auto units = static_cast<int>(device.numSlices * device.numSubslicesPerSlice);
  DeviceProperties properties = {.name = device.name,
                                 // Intel's compiler takes a PCI device id as its target.
                                 .architecture = fmt::format("{:#06x}", device.deviceId),
                                 .l1_cache_bytes = report.compute.maxSharedLocalMemory,
                                 .compute_units = units,
                                 .vector_lanes = codegen::gpu::spirv.warp_width(),
                                 .max_threads_per_block = static_cast<int>(report.compute.maxTotalGroupSize),
                                 .peak_flops = 2e6 * device.coreClockRate * units * device.numEUsPerSubslice *
                                               device.physicalEUSimdWidth};
  for (const ze_device_memory_properties_t& memory : report.memories)
    properties.memory_bytes += static_cast<std::int64_t>(memory.totalSize);
  properties.peak_bytes_per_second = bandwidth_of(report);
  for (const ze_device_cache_properties_t& cache : report.caches) {
    properties.l2_cache_bytes =
        std::max(properties.l2_cache_bytes, static_cast<std::int64_t>(cache.cacheSize));
  }
  // Drivers leave the bandwidth at 0 where they do not know it, as for memory that the CPU shares.
  constexpr double usual_flops_per_byte = 30;
  if (properties.peak_bytes_per_second == 0)
    properties.peak_bytes_per_second = properties.peak_flops / usual_flops_per_byte;
  return properties;
}

bool has_extension(ze_driver_handle_t owner, std::string_view name) {
  return std::ranges::any_of(list(ze_driver_extension_properties_t{}, driver().get_extensions, owner),
                             [&](const auto& extension) { return extension.name == name; });
}

Hardware describe(ze_driver_handle_t owner, ze_device_handle_t device, const Report& report) {
  const std::uint32_t version =
      ask(driver().get_driver_properties, owner, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES).driverVersion;
  // The threads along one dimension are counted in 32 bits.
  constexpr std::uint32_t most_in_line =
      std::numeric_limits<std::uint32_t>::max() / codegen::gpu::max_block_threads;
  const std::uint32_t compute_group = report.find_queue_group(true).value();
  Hardware hardware = {
      .driver = owner,
      .device = device,
      .properties = properties_of(report),
      .binary_format =
          fmt::format("device {:x}:{:x} driver {:x} kernels {:02x}", report.device.vendorId,
                      report.device.deviceId, version, fmt::join(report.module.nativeKernelSupported.id, "")),
      .compute_group = compute_group,
      .copy_group = report.find_queue_group(false).value_or(compute_group),
      .compute_engines = report.queue_groups[compute_group].numQueues,
      .max_grid_width = std::min(report.compute.maxGroupCountX, most_in_line),
      .max_grid_height = report.compute.maxGroupCountY,
      .max_allocation_bytes = static_cast<std::int64_t>(report.device.maxMemAllocSize),
      .can_exceed_max_allocation = has_extension(owner, ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME),
      .has_f64 = (report.module.flags & ZE_DEVICE_MODULE_FLAG_FP64) != 0,
      .has_64_bit_atomics = (report.module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS) != 0,
      // In the first version of the properties, which is the one asked for, it counts nanoseconds.
      .tick_seconds = static_cast<double>(report.device.timerResolution) * 1e-9,
      .timer_bits = std::clamp<int>(report.device.timestampValidBits, 1, 64)};
  hardware.properties.max_blocks = hardware.max_grid_width * hardware.max_grid_height;
  return hardware;
}

}  // namespace

std::vector<Hardware> discover() {
  driver().initialise(ZE_INIT_FLAG_GPU_ONLY);
  std::vector<Hardware> found;
  std::string reason = "Level Zero reports no GPU";
  for (ze_driver_handle_t owner : list(ze_driver_handle_t{}, driver().get_drivers)) {
    for (ze_device_handle_t device : list(ze_device_handle_t{}, driver().get_devices, owner)) {
      if (ask(driver().get_device_properties, device, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES).type !=
          ZE_DEVICE_TYPE_GPU)
        continue;
      const Report report(device);
      if (const std::string lack = lack_of(report); lack.empty()) {
        found.push_back(describe(owner, device, report));
      } else {
        reason = fmt::format("{} lacks {}", report.device.name, lack);
        log_message(LogLevel::info, "leaving out an XPU: {}", reason);
      }
    }
  }
  if (found.empty()) fail<DeviceError>("{}", reason);
  return found;
}

}  // namespace frit::devices::xpu
