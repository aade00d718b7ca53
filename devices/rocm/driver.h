#pragma once

#include <array>
#include <string>

#include <hip/hip_runtime_api.h>

#include "devices/driver_api/driver.h"

template <>
void frit::check_status(hipError_t status, const char* call);
template <>
inline constexpr std::optional<hipError_t> frit::status_after_exit<hipError_t> = hipErrorDeinitialized;

namespace frit::devices::rocm {

/// The part of HIP that Frit uses. These functions and their structures are the same in versions 6 and 7.
struct Driver {
  static constexpr const char* name = "HIP";

  using Status = hipError_t;
  using Address = void*;
  using Context = int;  ///< HIP has deprecated its contexts. A thread has a current device.
  using Stream = hipStream_t;
  using Event = hipEvent_t;
  using Module = hipModule_t;
  using Function = hipFunction_t;
  using Graph = hipGraph_t;
  using Node = hipGraphNode_t;
  using Instance = hipGraphExec_t;
  struct ThreadState {
    int device = 0;
    /// HIP keeps a thread's last failure, and the host program would take one of Frit's for its own.
    bool had_failed = false;
  };

  static constexpr Status success = hipSuccess;
  static constexpr Status not_ready = hipErrorNotReady;
  static constexpr Status out_of_memory = hipErrorOutOfMemory;
  static constexpr std::array sticky_failures = {hipErrorIllegalAddress, hipErrorLaunchTimeOut,
                                                 hipErrorAssert, hipErrorLaunchFailure};
  static constexpr std::array harmless_to_peers = {hipErrorPeerAccessAlreadyEnabled};

  static constexpr unsigned non_blocking_stream = hipStreamNonBlocking;
  static constexpr unsigned timed_event = hipEventDefault;
  static constexpr unsigned untimed_event = hipEventDisableTiming;
  static constexpr hipStreamCaptureMode relaxed_capture = hipStreamCaptureModeRelaxed;

  static Context retain_context(int device) { return device; }
  static Status release_context(int /*device*/) { return success; }
  Status enter(Context device, ThreadState& before) const;
  Status leave(ThreadState before) const;
  Status allocate_pinned(void** data, std::size_t bytes) const;
  void copy_to_device(Address destination, const void* source, std::size_t bytes, Stream stream) const {
    copy(destination, source, bytes, hipMemcpyHostToDevice, stream);
  }
  void copy_to_host(void* destination, Address source, std::size_t bytes, Stream stream) const {
    copy(destination, source, bytes, hipMemcpyDeviceToHost, stream);
  }
  Module load_module(const std::string& code_object) const;
  Function find_function(Module module, const std::string& entry, int shared_bytes) const;
  static hipKernelNodeParams kernel_node(Function function, const driver_api::LaunchShape& shape,
                                         void** parameters);

  SharedLibrary library{"libamdhip64.so.7", "libamdhip64.so.6"};

  FRIT_IMPORT(get_error_name, hipDrvGetErrorName);
  FRIT_IMPORT(get_error_text, hipDrvGetErrorString);
  FRIT_IMPORT(peek_at_failure, hipPeekAtLastError);
  FRIT_IMPORT(take_failure, hipGetLastError);

  FRIT_IMPORT(count_devices, hipGetDeviceCount);
  FRIT_IMPORT(get_properties, hipGetDeviceProperties);
  FRIT_IMPORT(get_device, hipGetDevice);
  FRIT_IMPORT(set_device, hipSetDevice);
  FRIT_IMPORT(exchange_capture_mode, hipThreadExchangeStreamCaptureMode);

  FRIT_IMPORT(create_stream, hipStreamCreateWithFlags);
  FRIT_IMPORT(destroy_stream, hipStreamDestroy);
  FRIT_IMPORT(wait_for_stream, hipStreamSynchronize);
  FRIT_IMPORT(query_stream, hipStreamQuery);
  FRIT_IMPORT(hold_stream, hipStreamWaitEvent);
  FRIT_IMPORT(create_event, hipEventCreateWithFlags);
  FRIT_IMPORT(destroy_event, hipEventDestroy);
  FRIT_IMPORT(record_event, hipEventRecord);
  FRIT_IMPORT(wait_for_event, hipEventSynchronize);
  FRIT_IMPORT(query_event, hipEventQuery);
  FRIT_IMPORT(time_events, hipEventElapsedTime);

  FRIT_IMPORT(get_free_memory, hipMemGetInfo);
  FRIT_IMPORT(allocate, hipMalloc);
  FRIT_IMPORT(allocate_host, hipHostMalloc);
  FRIT_IMPORT(free, hipFree);
  FRIT_IMPORT(free_pinned, hipHostFree);
  FRIT_IMPORT(copy, hipMemcpyAsync);
  FRIT_IMPORT(can_access_peer, hipDeviceCanAccessPeer);
  FRIT_IMPORT(enable_peer_access, hipDeviceEnablePeerAccess);
  FRIT_IMPORT(copy_from_peer, hipMemcpyPeerAsync);

  FRIT_IMPORT(load_data, hipModuleLoadData);
  FRIT_IMPORT(unload_module, hipModuleUnload);
  FRIT_IMPORT(get_function, hipModuleGetFunction);
  FRIT_IMPORT(launch_kernel, hipModuleLaunchKernel);

  FRIT_IMPORT(create_graph, hipGraphCreate);
  FRIT_IMPORT(destroy_graph, hipGraphDestroy);
  FRIT_IMPORT(add_kernel_node, hipGraphAddKernelNode);
  FRIT_IMPORT(add_child_node, hipGraphAddChildGraphNode);
  FRIT_IMPORT(instantiate_graph, hipGraphInstantiateWithFlags);
  FRIT_IMPORT(destroy_instance, hipGraphExecDestroy);
  FRIT_IMPORT(patch_kernel_node, hipGraphExecKernelNodeSetParams);
  FRIT_IMPORT(patch_child_node, hipGraphExecChildGraphNodeSetParams);
  FRIT_IMPORT(launch_graph, hipGraphLaunch);
};

inline const Driver& driver() { return driver_api::driver<Driver>(); }

}  // namespace frit::devices::rocm
