// The driver's calls for devices, contexts, streams and memory. It describes two H100s with little memory.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/cuda/simulator/device.h"

using namespace frit::simulator;

// Names are those of the driver's header.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace {

void require_pinned(const void* data, std::size_t bytes) {
  require(device().memory.is_pinned(std::bit_cast<Word>(data), bytes),
          "an asynchronous copy used host memory that is not pinned");
}

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// For a call that the driver takes to be unsafe during a capture.
CUresult serve_unsafe(const std::function<void()>& body) {
  return serve([&] {
    const bool is_allowed = !device().capture || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!is_allowed) device().capture = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    require(is_allowed, "a stream is being captured", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    body();
  });
}

CUresult query(const std::function<CUevent_st()>& event) {
  bool is_done = false;
  const CUresult status = serve([&] { count_wait([&] { is_done = poll(event()); }); });
  return status == CUDA_SUCCESS && !is_done ? CUDA_ERROR_NOT_READY : status;
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  return serve(Needs::nothing, [] { device().is_initialised = true; });
}

CUresult cuDriverGetVersion(int* version) {
  const char* chosen = std::getenv("FRIT_SIMULATOR_DRIVER_VERSION");
  return serve(Needs::nothing, [&] { *version = chosen != nullptr ? std::stoi(chosen) : 13000; });
}

CUresult cuGetErrorName(CUresult /*status*/, const char** name) {
  *name = "simulated";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*status*/, const char** text) {
  *text = last_message();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return serve(Needs::initialisation, [&] { *count = device_count; });
}

CUresult cuDeviceGet(CUdevice* handle, int ordinal) {
  return serve(Needs::initialisation, [&] {
    require(ordinal >= 0 && ordinal < device_count, "there is no such device", CUDA_ERROR_INVALID_DEVICE);
    *handle = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  return serve(Needs::initialisation, [&] { std::snprintf(name, length, "Simulated H100"); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice handle) {
  return serve(Needs::initialisation, [&] { *uuid = {{static_cast<char>(handle + 1)}}; });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return serve(Needs::initialisation, [&] { *bytes = memory_bytes(); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const char* chosen = std::getenv("FRIT_SIMULATOR_CAPABILITY");
  const int capability = chosen != nullptr ? std::stoi(chosen) : 90;
  const std::map<CUdevice_attribute, int> attributes = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, multiprocessors},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, warp_width},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, max_grid_width},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, max_grid_height},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'980'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2'619'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120}};
  return serve(Needs::initialisation, [&] { *value = attributes.at(attribute); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice handle) {
  return serve(Needs::initialisation, [&] {
    *context = &device().contexts.at(handle);
    ++(*context)->users;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice handle) {
  return serve(Needs::initialisation,
               [&] { require(device().contexts.at(handle).users-- > 0, "the context is not retained"); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return serve(Needs::initialisation, [&] {
    require(std::ranges::any_of(device().contexts, [&](const CUctx_st& each) { return &each == context; }),
            "there is no such context", CUDA_ERROR_INVALID_CONTEXT);
    context_stack().push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return serve(Needs::initialisation, [&] {
    require(!context_stack().empty(), "the thread has no current context", CUDA_ERROR_INVALID_CONTEXT);
    *context = context_stack().back();
    context_stack().erase(context_stack().size() - 1);
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (!context_stack().empty()) context_stack().erase(context_stack().size() - 1);
  return context == nullptr ? CUDA_SUCCESS : cuCtxPushCurrent(context);
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return serve(Needs::initialisation,
               [&] { *context = context_stack().empty() ? nullptr : context_stack().back(); });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return serve(Needs::initialisation, [&] { std::swap(*mode, capture_mode); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return serve([&] {
    const int number = ++device().stream_count;
    *stream = new CUstream_st{.context = context_stack().back(), .number = number, .clock = {{number, 0}}};
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return serve_unsafe([&] { count_wait([&] { wait_on_host(event_after(stream)); }); });
}

CUresult cuStreamQuery(CUstream stream) {
  return query([&] { return event_after(stream); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return serve([&] { wait_on_stream(stream, *event); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return serve([&] {
    wait_on_host(event_after(stream));
    delete stream;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return serve([&] {
    *event = new CUevent_st{.context = context_stack().back()};
    if ((flags & CU_EVENT_DISABLE_TIMING) == 0)
      (*event)->time = std::make_shared<decltype(CUevent_st::time)::element_type>();
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve([&] {
    require(event->context == stream->context, "the event and the stream are of different devices",
            CUDA_ERROR_INVALID_HANDLE);
    const auto time = event->time;
    if (time) enqueue(stream, [time] { *time = std::chrono::steady_clock::now(); });
    *event = event_after(stream);
    event->time = time;
    ++device().counters.recorded_events;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return serve_unsafe([&] { count_wait([&] { wait_on_host(*event); }); });
}

CUresult cuEventQuery(CUevent event) {
  return query([&] { return *event; });
}

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return serve([&] {
    require(start->time && end->time && start->context == end->context,
            "the events are not timed, or are of different devices", CUDA_ERROR_INVALID_HANDLE);
    require(*start->time && *end->time, "an event has not been passed", CUDA_ERROR_NOT_READY);
    *milliseconds = std::chrono::duration<float, std::milli>(**end->time - **start->time).count();
  });
}

CUresult cuEventDestroy(CUevent event) {
  return serve([&] { delete event; });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return serve([&] {
    *total = memory_bytes();
    *free = *total - device().memory.bytes_in_use();
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return serve_unsafe([&] {
    require(bytes > 0, "allocated nothing");
    require(bytes <= memory_bytes() - device().memory.bytes_in_use(), "out of memory",
            CUDA_ERROR_OUT_OF_MEMORY);
    *address = device().memory.allocate(bytes, context_stack().back());
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return serve_unsafe([&] { device().memory.free(address); });
}

CUresult cuMemAllocHost(void** data, std::size_t bytes) {
  return serve_unsafe([&] { *data = device().memory.allocate_pinned(bytes); });
}

CUresult cuMemFreeHost(void* data) {
  return serve_unsafe([&] {
    require(device().memory.is_pinned(std::bit_cast<Word>(data), 1), "the memory is not pinned");
    device().memory.free(std::bit_cast<Word>(data));
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr destination, const void* source, std::size_t bytes, CUstream stream) {
  return serve([&] {
    enqueue(stream, [=] {
      require_pinned(source, bytes);
      std::memcpy(device().memory.find(destination, bytes, Touch::write), source, bytes);
    });
  });
}

CUresult cuMemcpyDtoHAsync(void* destination, CUdeviceptr source, std::size_t bytes, CUstream stream) {
  return serve([&] {
    enqueue(stream, [=] {
      require_pinned(destination, bytes);
      std::memcpy(destination, device().memory.find(source, bytes, Touch::read), bytes);
    });
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice handle, CUdevice peer) {
  return serve(Needs::initialisation, [&] { *can = handle != peer ? 1 : 0; });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  return serve([&] {
    require(peer != context_stack().back(), "a context is not its own peer", CUDA_ERROR_INVALID_CONTEXT);
    require(!std::exchange(context_stack().back()->has_peer_access, true), "it is enabled already",
            CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr destination, CUcontext to, CUdeviceptr source, CUcontext from,
                           std::size_t bytes, CUstream stream) {
  return serve([&] {
    Memory& memory = device().memory;
    require(memory.owner_of(destination) == to && memory.owner_of(source) == from,
            "the memory is of another context");
    enqueue(stream, [=, &memory] {
      std::memcpy(memory.find(destination, bytes, Touch::write), memory.find(source, bytes, Touch::read),
                  bytes);
      memory.allow_any_owner();
    });
    ++device().counters.peer_copies;
  });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
