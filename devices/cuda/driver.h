#pragma once

#include <cuda.h>

#include "support/shared_library.h"

template <>
void frit::check_status(CUresult status, const char* call);
template <>
inline constexpr std::optional<CUresult> frit::status_after_exit<CUresult> = CUDA_ERROR_DEINITIALIZED;

namespace frit::devices::cuda {

/// The part of the CUDA driver API that Frit uses.
struct Driver {
  SharedLibrary library{"libcuda.so.1"};

  FRIT_IMPORT(initialise, cuInit);
  FRIT_IMPORT(get_version, cuDriverGetVersion);
  FRIT_IMPORT(get_error_name, cuGetErrorName);
  FRIT_IMPORT(get_error_text, cuGetErrorString);

  FRIT_IMPORT(count_devices, cuDeviceGetCount);
  FRIT_IMPORT(get_device, cuDeviceGet);
  FRIT_IMPORT(get_device_name, cuDeviceGetName);
  FRIT_IMPORT(get_device_uuid, cuDeviceGetUuid_v2);
  FRIT_IMPORT(get_device_memory, cuDeviceTotalMem);
  FRIT_IMPORT(get_device_attribute, cuDeviceGetAttribute);

  FRIT_IMPORT(retain_context, cuDevicePrimaryCtxRetain);
  FRIT_IMPORT(release_context, cuDevicePrimaryCtxRelease);
  FRIT_IMPORT(push_context, cuCtxPushCurrent);
  FRIT_IMPORT(pop_context, cuCtxPopCurrent);
  FRIT_IMPORT(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);

  FRIT_IMPORT(create_stream, cuStreamCreate);
  FRIT_IMPORT(destroy_stream, cuStreamDestroy);
  FRIT_IMPORT(wait_for_stream, cuStreamSynchronize);
  FRIT_IMPORT(query_stream, cuStreamQuery);
  FRIT_IMPORT(hold_stream, cuStreamWaitEvent);
  FRIT_IMPORT(create_event, cuEventCreate);
  FRIT_IMPORT(destroy_event, cuEventDestroy);
  FRIT_IMPORT(record_event, cuEventRecord);
  FRIT_IMPORT(wait_for_event, cuEventSynchronize);
  FRIT_IMPORT(query_event, cuEventQuery);
  // The header names a later version with the same signature, which drivers before 12.8 lack.
  LibraryFunction<decltype(cuEventElapsedTime)> time_events{library, "cuEventElapsedTime"};

  FRIT_IMPORT(get_free_memory, cuMemGetInfo);
  FRIT_IMPORT(allocate, cuMemAlloc);
  FRIT_IMPORT(free, cuMemFree);
  FRIT_IMPORT(allocate_pinned, cuMemAllocHost);
  FRIT_IMPORT(free_pinned, cuMemFreeHost);
  FRIT_IMPORT(copy_to_device, cuMemcpyHtoDAsync);
  FRIT_IMPORT(copy_to_host, cuMemcpyDtoHAsync);
  FRIT_IMPORT(can_access_peer, cuDeviceCanAccessPeer);
  FRIT_IMPORT(enable_peer_access, cuCtxEnablePeerAccess);
  FRIT_IMPORT(copy_from_peer, cuMemcpyPeerAsync);

  FRIT_IMPORT(load_module, cuModuleLoadDataEx);
  FRIT_IMPORT(unload_module, cuModuleUnload);
  FRIT_IMPORT(get_function, cuModuleGetFunction);
  FRIT_IMPORT(set_function_attribute, cuFuncSetAttribute);
  FRIT_IMPORT(launch_kernel, cuLaunchKernel);

  FRIT_IMPORT(begin_capture, cuStreamBeginCapture);
  FRIT_IMPORT(end_capture, cuStreamEndCapture);
  FRIT_IMPORT(create_graph, cuGraphCreate);
  FRIT_IMPORT(destroy_graph, cuGraphDestroy);
  FRIT_IMPORT(add_kernel_node, cuGraphAddKernelNode);
  FRIT_IMPORT(add_child_node, cuGraphAddChildGraphNode);
  FRIT_IMPORT(instantiate_graph, cuGraphInstantiateWithFlags);
  FRIT_IMPORT(destroy_instance, cuGraphExecDestroy);
  FRIT_IMPORT(patch_kernel_node, cuGraphExecKernelNodeSetParams);
  FRIT_IMPORT(patch_child_node, cuGraphExecChildGraphNodeSetParams);
  FRIT_IMPORT(launch_graph, cuGraphLaunch);
};

/// Loads the driver on first use. Throws `DeviceError` if there is none.
const Driver& driver();

/// For destructors: logs a failure, unless it only says that the process is ending.
void warn_unless_done(CUresult status, const char* action) noexcept;

}  // namespace frit::devices::cuda
