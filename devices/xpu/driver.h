#pragma once

#include <memory>
#include <type_traits>

#include <level_zero/ze_api.h>

#include "support/shared_library.h"

template <>
void frit::check_status(ze_result_t status, const char* call);
template <>
inline constexpr std::optional<ze_result_t> frit::status_after_exit<ze_result_t> =
    ZE_RESULT_ERROR_UNINITIALIZED;

namespace frit::devices::xpu {

/// The part of Level Zero that Frit uses. All of it is in version 1.0.
struct Driver {
  SharedLibrary library{"libze_loader.so.1"};

  FRIT_IMPORT(initialise, zeInit);
  FRIT_IMPORT(get_drivers, zeDriverGet);
  FRIT_IMPORT(get_driver_properties, zeDriverGetProperties);
  FRIT_IMPORT(get_extensions, zeDriverGetExtensionProperties);
  FRIT_IMPORT(get_devices, zeDeviceGet);
  FRIT_IMPORT(get_device_properties, zeDeviceGetProperties);
  FRIT_IMPORT(get_compute_properties, zeDeviceGetComputeProperties);
  FRIT_IMPORT(get_module_properties, zeDeviceGetModuleProperties);
  FRIT_IMPORT(get_memories, zeDeviceGetMemoryProperties);
  FRIT_IMPORT(get_caches, zeDeviceGetCacheProperties);
  FRIT_IMPORT(get_queue_groups, zeDeviceGetCommandQueueGroupProperties);

  FRIT_IMPORT(create_context, zeContextCreate);
  FRIT_IMPORT(destroy_context, zeContextDestroy);
  FRIT_IMPORT(allocate_on_device, zeMemAllocDevice);
  FRIT_IMPORT(allocate_on_host, zeMemAllocHost);
  FRIT_IMPORT(make_resident, zeContextMakeMemoryResident);
  FRIT_IMPORT(free, zeMemFree);

  FRIT_IMPORT(create_queue, zeCommandQueueCreate);
  FRIT_IMPORT(destroy_queue, zeCommandQueueDestroy);
  FRIT_IMPORT(execute, zeCommandQueueExecuteCommandLists);
  FRIT_IMPORT(wait_for_queue, zeCommandQueueSynchronize);
  FRIT_IMPORT(create_fence, zeFenceCreate);
  FRIT_IMPORT(destroy_fence, zeFenceDestroy);
  FRIT_IMPORT(reset_fence, zeFenceReset);
  FRIT_IMPORT(wait_for_fence, zeFenceHostSynchronize);

  FRIT_IMPORT(create_event_pool, zeEventPoolCreate);
  FRIT_IMPORT(destroy_event_pool, zeEventPoolDestroy);
  FRIT_IMPORT(create_event, zeEventCreate);
  FRIT_IMPORT(destroy_event, zeEventDestroy);
  FRIT_IMPORT(reset_event, zeEventHostReset);

  FRIT_IMPORT(create_list, zeCommandListCreate);
  FRIT_IMPORT(destroy_list, zeCommandListDestroy);
  FRIT_IMPORT(close_list, zeCommandListClose);
  FRIT_IMPORT(reset_list, zeCommandListReset);
  FRIT_IMPORT(append_barrier, zeCommandListAppendBarrier);
  FRIT_IMPORT(append_copy, zeCommandListAppendMemoryCopy);
  FRIT_IMPORT(append_timestamp, zeCommandListAppendWriteGlobalTimestamp);
  FRIT_IMPORT(append_launch, zeCommandListAppendLaunchKernel);

  FRIT_IMPORT(create_module, zeModuleCreate);
  FRIT_IMPORT(destroy_module, zeModuleDestroy);
  FRIT_IMPORT(get_binary, zeModuleGetNativeBinary);
  FRIT_IMPORT(get_log_text, zeModuleBuildLogGetString);
  FRIT_IMPORT(destroy_log, zeModuleBuildLogDestroy);
  FRIT_IMPORT(create_kernel, zeKernelCreate);
  FRIT_IMPORT(destroy_kernel, zeKernelDestroy);
  FRIT_IMPORT(set_indirect_access, zeKernelSetIndirectAccess);
  FRIT_IMPORT(set_group_size, zeKernelSetGroupSize);
  FRIT_IMPORT(set_argument, zeKernelSetArgumentValue);
};

/// Loads the loader on first use. Throws `DeviceError` if there is none.
const Driver& driver();

/// For destructors: logs a failure, unless it says that the process is ending, or that the device is lost,
/// which all work on it reports.
void warn_unless_done(ze_result_t status, const char* action) noexcept;

/// An object of the driver. It is shared, because the driver keeps nothing alive: not for queued work, and
/// not for the objects that were made from it.
template <class Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Owns `handle`, and keeps `parent` until it is destroyed.
template <class Handle>
Shared<Handle> own(Handle handle, const LibraryFunction<ze_result_t(Handle)>& destroy,
                   std::shared_ptr<const void> parent) {
  return {handle, [&destroy, parent = std::move(parent)](Handle owned) {
            warn_unless_done(destroy.attempt(owned), "destroy an object");
          }};
}

}  // namespace frit::devices::xpu
