#pragma once

#include <array>
#include <string>
#include <variant>

#include <cuda.h>

#include "devices/driver_api/queue.h"

template <>
void frit::check_status(CUresult status, const char* call);
template <>
inline constexpr std::optional<CUresult> frit::status_after_exit<CUresult> = CUDA_ERROR_DEINITIALIZED;

namespace frit::devices::cuda {

/// The part of the CUDA driver API that Frit uses.
struct Driver {
  static constexpr const char* name = "CUDA";

  using Status = CUresult;
  using Address = CUdeviceptr;
  using Context = CUcontext;
  using Stream = CUstream;
  using Event = CUevent;
  using Module = CUmodule;
  using Function = CUfunction;
  using Graph = CUgraph;
  using Node = CUgraphNode;
  using Instance = CUgraphExec;
  /// What `enter` keeps for `leave`. The driver has a stack for that.
  using ThreadState = std::monostate;

  static constexpr Status success = CUDA_SUCCESS;
  static constexpr Status not_ready = CUDA_ERROR_NOT_READY;
  static constexpr Status out_of_memory = CUDA_ERROR_OUT_OF_MEMORY;
  /// After one of these, every call in the process fails in the same way.
  static constexpr std::array sticky_failures = {
      CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
      CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
      CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED};
  /// Failures of `enable_peer_access` after which copies still work.
  static constexpr std::array harmless_to_peers = {CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
                                                   CUDA_ERROR_TOO_MANY_PEERS};

  static constexpr unsigned non_blocking_stream = CU_STREAM_NON_BLOCKING;
  static constexpr unsigned timed_event = CU_EVENT_DEFAULT;
  static constexpr unsigned untimed_event = CU_EVENT_DISABLE_TIMING;
  static constexpr CUstreamCaptureMode relaxed_capture = CU_STREAM_CAPTURE_MODE_RELAXED;

  // A function that returns a status leaves it to its caller.

  Context retain_context(int device) const;
  Status release_context(int device) const { return release_primary.attempt(device); }
  Status enter(Context context, ThreadState& /*before*/) const { return push_context.attempt(context); }
  Status leave(ThreadState before) const;
  Status allocate_pinned(void** data, std::size_t bytes) const { return allocate_host.attempt(data, bytes); }
  Module load_module(const std::string& ptx) const;
  /// An entry point, whose launches may ask for that much shared memory.
  Function find_function(Module module, const std::string& entry, int shared_bytes) const;
  static CUDA_KERNEL_NODE_PARAMS kernel_node(Function function, const driver_api::LaunchShape& shape,
                                             void** parameters);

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

  FRIT_IMPORT(retain_primary, cuDevicePrimaryCtxRetain);
  FRIT_IMPORT(release_primary, cuDevicePrimaryCtxRelease);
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
  FRIT_IMPORT(allocate_host, cuMemAllocHost);
  FRIT_IMPORT(free_pinned, cuMemFreeHost);
  FRIT_IMPORT(copy_to_device, cuMemcpyHtoDAsync);
  FRIT_IMPORT(copy_to_host, cuMemcpyDtoHAsync);
  FRIT_IMPORT(can_access_peer, cuDeviceCanAccessPeer);
  FRIT_IMPORT(enable_peer_access, cuCtxEnablePeerAccess);
  FRIT_IMPORT(copy_from_peer, cuMemcpyPeerAsync);

  FRIT_IMPORT(load_data, cuModuleLoadDataEx);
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

inline const Driver& driver() { return driver_api::driver<Driver>(); }

using ContextScope = driver_api::ContextScope<Driver>;
using Queue = driver_api::Queue<Driver>;
template <class Handle>
using Owned = driver_api::Owned<Driver, Handle>;

}  // namespace frit::devices::cuda
