// The driver, its devices and their properties.

#include <cstring>
#include <vector>

#include "tests/xpu/driver/entry.h"
#include "tests/xpu/driver/opencl.h"

namespace frit::test_driver {
namespace {

/// Answers one of Level Zero's two calls for a list.
template <class Item, class Fill>
void give_list(std::uint32_t size, std::uint32_t* count, Item* items, const Fill& fill) {
  if (*count == 0 || *count > size) *count = size;
  for (std::uint32_t i = 0; items != nullptr && i < *count; ++i) fill(items[i], i);
}

void initialise(ze_init_flags_t /*flags*/) { opencl::start(); }

void get_drivers(std::uint32_t* count, ze_driver_handle_t* drivers) {
  static auto* const only = reinterpret_cast<ze_driver_handle_t>(next_id());
  give_list(1, count, drivers, [](ze_driver_handle_t& driver, std::uint32_t) { driver = only; });
}

void get_api_version(ze_driver_handle_t /*driver*/, ze_api_version_t* version) {
  *version = ZE_API_VERSION_1_1;
}

void get_driver_properties(ze_driver_handle_t /*driver*/, ze_driver_properties_t* properties) {
  properties->driverVersion = 1;
}

void get_extensions(ze_driver_handle_t /*driver*/, std::uint32_t* count,
                    ze_driver_extension_properties_t* extensions) {
  give_list(model().can_relax_allocation_limit ? 1 : 0, count, extensions, [](auto& extension, auto) {
    extension = {ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, ZE_RELAXED_ALLOCATION_LIMITS_EXP_VERSION_1_0};
  });
}

void get_devices(ze_driver_handle_t /*driver*/, std::uint32_t* count, ze_device_handle_t* handles) {
  static auto* const devices = new std::vector<const Device*>;
  while (devices->size() < model().devices) devices->push_back(&create<Device>(nullptr));
  give_list(devices->size(), count, handles, [](auto& handle, auto i) { (*devices)[i]->give_to(&handle); });
}

void get_device_properties(ze_device_handle_t /*device*/, ze_device_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  *properties = {.stype = properties->stype,
                 .pNext = properties->pNext,
                 .type = ZE_DEVICE_TYPE_GPU,
                 .deviceId = model().has_f64 ? 1U : 2U,
                 .coreClockRate = 1000,
                 .maxMemAllocSize = model().max_allocation,
                 .physicalEUSimdWidth = 8,
                 .numEUsPerSubslice = 16,
                 .numSubslicesPerSlice = 4,
                 .numSlices = 2,
                 .timerResolution = Model::tick.count(),
                 .timestampValidBits = Model::timer_bits};
  std::strcpy(properties->name, "Frit's test driver");
}

void get_compute_properties(ze_device_handle_t /*device*/, ze_device_compute_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  *properties = {.stype = properties->stype,
                 .maxTotalGroupSize = model().max_group_size,
                 .maxGroupSizeX = model().max_group_size,
                 .maxGroupSizeY = 1,
                 .maxGroupSizeZ = 1,
                 .maxGroupCountX = Model::max_grid_width,
                 .maxGroupCountY = Model::max_grid_height,
                 .maxGroupCountZ = 1,
                 .maxSharedLocalMemory = Model::local_bytes,
                 .numSubGroupSizes = 2,
                 .subGroupSizes = {16, 32}};
}

void get_module_properties(ze_device_handle_t /*device*/, ze_device_module_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  *properties = {
      .stype = properties->stype,
      .spirvVersionSupported = ZE_MAKE_VERSION(1, 2),
      .flags = ZE_DEVICE_MODULE_FLAG_FP16,
      .fp32flags = ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST | ZE_DEVICE_FP_FLAG_FMA};
  if (model().has_subnormals) properties->fp32flags |= ZE_DEVICE_FP_FLAG_DENORM;
  if (model().has_f64) properties->flags |= ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS;
}

void get_memories(ze_device_handle_t /*device*/, std::uint32_t* count,
                  ze_device_memory_properties_t* memories) {
  give_list(1, count, memories, [](auto& memory, auto) {
    require_type(&memory, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
    if (auto* extra = static_cast<ze_device_memory_ext_properties_t*>(memory.pNext)) {
      require_type(extra, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES);
      extra->readBandwidth = 64;
      extra->bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC;
    }
    memory.maxClockRate = 1000;
    memory.maxBusWidth = 48;  // The bits of an address, as Intel's driver has it.
    memory.totalSize = Model::memory_bytes;
  });
}

void get_caches(ze_device_handle_t /*device*/, std::uint32_t* count, ze_device_cache_properties_t* caches) {
  give_list(1, count, caches, [](auto& cache, auto) {
    require_type(&cache, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
    cache.cacheSize = 4 << 20;
  });
}

void get_queue_groups(ze_device_handle_t /*device*/, std::uint32_t* count,
                      ze_command_queue_group_properties_t* groups) {
  give_list(2, count, groups, [](auto& group, auto ordinal) {
    require_type(&group, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
    group = {.stype = group.stype, .flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, .numQueues = 1};
    if (ordinal != Model::compute_group) return;
    group.flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    group.numQueues = Model::compute_engines;
  });
}

}  // namespace
}  // namespace frit::test_driver

using namespace frit::test_driver;

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t /*version*/, ze_global_dditable_t* table) {
  table->pfnInit = entry<"zeInit", initialise>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t /*version*/, ze_driver_dditable_t* table) {
  table->pfnGet = entry<"zeDriverGet", get_drivers>;
  table->pfnGetApiVersion = entry<"zeDriverGetApiVersion", get_api_version>;
  table->pfnGetProperties = entry<"zeDriverGetProperties", get_driver_properties>;
  table->pfnGetExtensionProperties = entry<"zeDriverGetExtensionProperties", get_extensions>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t /*version*/, ze_device_dditable_t* table) {
  table->pfnGet = entry<"zeDeviceGet", get_devices>;
  table->pfnGetProperties = entry<"zeDeviceGetProperties", get_device_properties>;
  table->pfnGetComputeProperties = entry<"zeDeviceGetComputeProperties", get_compute_properties>;
  table->pfnGetModuleProperties = entry<"zeDeviceGetModuleProperties", get_module_properties>;
  table->pfnGetMemoryProperties = entry<"zeDeviceGetMemoryProperties", get_memories>;
  table->pfnGetCacheProperties = entry<"zeDeviceGetCacheProperties", get_caches>;
  table->pfnGetCommandQueueGroupProperties =
      entry<"zeDeviceGetCommandQueueGroupProperties", get_queue_groups>;
  return ZE_RESULT_SUCCESS;
}
