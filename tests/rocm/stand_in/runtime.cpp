// A stand-in for HIP, compiled against HIP's own headers. Streams, events, memory and graphs are those of the
// simulated CUDA driver, with all its checks: HIP mirrors those calls, down to the numbers of its errors.

#include <cstdio>
#include <list>

#include <hip/hip_runtime_api.h>

#include "tests/cuda/simulator/device.h"
#include "tests/rocm/stand_in/card.h"
#include "tests/rocm/stand_in/host_module.h"

using namespace frit::simulator;
using namespace frit::stand_in;

namespace {

thread_local int current_device = 0;
thread_local hipError_t last_failure = hipSuccess;

CUcontext context_of(int index) {
  return index >= 0 && index < device_count ? &device().contexts[index] : nullptr;
}

/// A handle, or the place for one, as the simulated driver's.
template <class Parameter, class Argument>
Parameter as(Argument argument) {
  if constexpr (std::is_pointer_v<Argument>) {
    return reinterpret_cast<Parameter>(argument);
  } else {
    return static_cast<Parameter>(argument);
  }
}

/// Makes a call on the thread's current device.
template <class... Parameters, class... Arguments>
hipError_t forward(CUresult (*function)(Parameters...), Arguments... arguments) {
  [[maybe_unused]] static const CUresult started = serve(Needs::nothing, [] {
    device().is_initialised = true;
    for (CUctx_st& context : device().contexts) context.users = 1;
  });
  CUresult status = cuCtxSetCurrent(context_of(current_device));
  if (status == CUDA_SUCCESS) status = function(as<Parameters>(arguments)...);
  const auto result = static_cast<hipError_t>(status);
  if (result != hipSuccess && result != hipErrorNotReady) last_failure = result;
  return result;
}

/// For a call that the driver does not have.
hipError_t answer(const std::function<void()>& body) {
  return forward(+[](const std::function<void()>* work) { return serve(*work); }, &body);
}

CUDA_KERNEL_NODE_PARAMS translate(const hipKernelNodeParams& node) {
  const auto [blocks, threads] = std::pair(node.gridDim, node.blockDim);
  return {static_cast<CUfunction>(node.func),
          blocks.x,
          blocks.y,
          blocks.z,
          threads.x,
          threads.y,
          threads.z,
          node.sharedMemBytes,
          node.kernelParams,
          node.extra};
}

}  // namespace

// Names are those of HIP's header.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct ihipModule_t {
  std::shared_ptr<HostModule> code;
  std::list<CUfunc_st> functions;
};

hipError_t hipDrvGetErrorName(hipError_t status, const char** name) {
  return static_cast<hipError_t>(cuGetErrorName(as<CUresult>(status), name));
}
hipError_t hipDrvGetErrorString(hipError_t status, const char** text) {
  return static_cast<hipError_t>(cuGetErrorString(as<CUresult>(status), text));
}
hipError_t hipPeekAtLastError() { return last_failure; }
hipError_t hipGetLastError() { return std::exchange(last_failure, hipSuccess); }

hipError_t hipGetDeviceCount(int* count) { return forward(cuDeviceGetCount, count); }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* card, int index) {
  *card = {};
  std::snprintf(card->name, sizeof card->name, "Stand-in for an AMD GPU");
  target_id().copy(card->gcnArchName, sizeof card->gcnArchName - 1);
  card->major = generation();
  card->warpSize = wave_width();
  card->totalGlobalMem = memory_bytes();
  card->sharedMemPerBlock = shared_bytes_per_block;
  card->l2CacheSize = 4 << 20;
  card->multiProcessorCount = multiprocessors;
  card->maxThreadsPerBlock = 1024;
  card->maxGridSize[0] = max_grid_width;
  card->maxGridSize[1] = max_grid_height;
  card->clockRate = 2'100'000;
  card->memoryClockRate = 2'600'000;
  card->memoryBusWidth = 8192;
  CUdevice checked = 0;
  return forward(cuDeviceGet, &checked, index);
}

hipError_t hipGetDevice(int* index) {
  *index = current_device;
  return hipSuccess;
}
hipError_t hipSetDevice(int index) { return forward(cuDeviceGet, &current_device, index); }

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return forward(cuThreadExchangeStreamCaptureMode, mode);
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return forward(cuStreamCreate, stream, flags);
}
hipError_t hipStreamDestroy(hipStream_t stream) { return forward(cuStreamDestroy, stream); }
hipError_t hipStreamSynchronize(hipStream_t stream) { return forward(cuStreamSynchronize, stream); }
hipError_t hipStreamQuery(hipStream_t stream) { return forward(cuStreamQuery, stream); }
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return forward(cuStreamWaitEvent, stream, event, flags);
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return forward(cuEventCreate, event,
                 (flags & hipEventDisableTiming) != 0 ? CU_EVENT_DISABLE_TIMING : CU_EVENT_DEFAULT);
}
hipError_t hipEventDestroy(hipEvent_t event) { return forward(cuEventDestroy, event); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return forward(cuEventRecord, event, stream);
}
hipError_t hipEventSynchronize(hipEvent_t event) { return forward(cuEventSynchronize, event); }
hipError_t hipEventQuery(hipEvent_t event) { return forward(cuEventQuery, event); }

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start,
                                       CUevent end);  // NOLINT(readability-redundant-declaration)
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return forward(cuEventElapsedTime, milliseconds, start, end);
}

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total) { return forward(cuMemGetInfo, free, total); }
hipError_t hipMalloc(void** data, std::size_t bytes) { return forward(cuMemAlloc, data, bytes); }
hipError_t hipFree(void* data) { return forward(cuMemFree, data); }
hipError_t hipHostMalloc(void** data, std::size_t bytes, unsigned /*flags*/) {
  return forward(cuMemAllocHost, data, bytes);
}
hipError_t hipHostFree(void* data) { return forward(cuMemFreeHost, data); }

hipError_t hipMemcpyAsync(void* destination, const void* source, std::size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  if (kind == hipMemcpyHostToDevice) return forward(cuMemcpyHtoDAsync, destination, source, bytes, stream);
  if (kind == hipMemcpyDeviceToHost) return forward(cuMemcpyDtoHAsync, destination, source, bytes, stream);
  return hipErrorNotSupported;
}

hipError_t hipDeviceCanAccessPeer(int* can, int index, int peer) {
  return forward(cuDeviceCanAccessPeer, can, index, peer);
}
hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return forward(cuCtxEnablePeerAccess, context_of(peer), flags);
}
hipError_t hipMemcpyPeerAsync(void* destination, int to, const void* source, int from, std::size_t bytes,
                              hipStream_t stream) {
  return forward(cuMemcpyPeerAsync, destination, context_of(to), source, context_of(from), bytes, stream);
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  // Outside the device's lock, so that modules compile in parallel.
  std::shared_ptr<HostModule> code;
  std::exception_ptr refusal;
  try {
    code = std::make_shared<HostModule>(read_code_object(image));
  } catch (const std::exception&) {
    refusal = std::current_exception();
  }
  return answer([&] {
    if (refusal) std::rethrow_exception(refusal);
    *module = new ihipModule_t{code};
  });
}

hipError_t hipModuleUnload(hipModule_t module) {
  return answer([&] { delete module; });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return answer(
      [&] { *function = as<hipFunction_t>(&module->functions.emplace_back(module->code->find(name))); });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void** parameters, void** extra) {
  return forward(cuLaunchKernel, function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                 stream, parameters, extra);
}

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) { return forward(cuGraphCreate, graph, flags); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return forward(cuGraphDestroy, graph); }

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies,
                                 std::size_t dependency_count, const hipKernelNodeParams* launch) {
  const CUDA_KERNEL_NODE_PARAMS translated = translate(*launch);
  return forward(cuGraphAddKernelNode, node, graph, dependencies, dependency_count, &translated);
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t* node, hipGraph_t graph,
                                     const hipGraphNode_t* dependencies, std::size_t dependency_count,
                                     hipGraph_t child) {
  return forward(cuGraphAddChildGraphNode, node, graph, dependencies, dependency_count, child);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t graph,
                                        unsigned long long flags) {
  return forward(cuGraphInstantiateWithFlags, instance, graph, flags);
}
hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return forward(cuGraphExecDestroy, instance); }

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t instance, hipGraphNode_t node,
                                           const hipKernelNodeParams* launch) {
  const CUDA_KERNEL_NODE_PARAMS translated = translate(*launch);
  return forward(cuGraphExecKernelNodeSetParams, instance, node, &translated);
}

hipError_t hipGraphExecChildGraphNodeSetParams(hipGraphExec_t instance, hipGraphNode_t node,
                                               hipGraph_t child) {
  return forward(cuGraphExecChildGraphNodeSetParams, instance, node, child);
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
  return forward(cuGraphLaunch, instance, stream);
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
