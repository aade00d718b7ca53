#pragma once

#include <cstdint>
#include <memory>

#include <frit/device.h>
#include <frit/export.h>

// The host's own memory and devices. `threads.h` has its threads, and `logging.h` its log.

namespace frit {

struct MemoryRequest {
  Device device;
  std::int64_t bytes = 0;
  std::int64_t alignment = 0;
  void* native_stream = nullptr;  ///< As a custom op gets it. On an XPU, the memory must be of its context.
};

/// Where a device's pool gets its blocks. It is called on any thread, one call at a time for each device, and
/// must not call Frit. On CUDA, the device's primary context is current, and on ROCm the device.
class FRIT_API DeviceAllocator {
 public:
  virtual ~DeviceAllocator() = default;

  /// Memory that no queued work uses. Returns null, or throws `std::bad_alloc`, if there is no room.
  virtual void* allocate(const MemoryRequest& request) = 0;
  /// The device is done with the block.
  virtual void deallocate(void* block, const MemoryRequest& request) noexcept = 0;
};

/// For the tensors, scratch and packed weights from now on; null brings Frit's own back. From any thread.
/// Each block goes back to where it came from, and an allocator is kept until it has all of its own.
FRIT_API void set_allocator(Device device, std::shared_ptr<DeviceAllocator> allocator);

/// How many CPU devices there are, from 1 to 32, in place of `FRIT_CPU_DEVICES`. Throws `InvalidArgument` if
/// that would leave out one whose client has started. From any thread.
FRIT_API void set_cpu_device_count(int count);

}  // namespace frit
