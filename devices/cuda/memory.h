#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <span>

#include "devices/allocator.h"
#include "devices/cuda/context.h"

namespace frit::devices::cuda {

class DeviceMemory final : public MemorySource {
 public:
  DeviceMemory(const Queue& queue, Rails& rails) : queue_(queue), rails_(rails) {}

  void* reserve(std::int64_t bytes) override;
  void unreserve(void* data, std::int64_t bytes) noexcept override;

 private:
  const Queue& queue_;
  Rails& rails_;
};

class PinnedMemory final : public MemorySource {
 public:
  explicit PinnedMemory(const Queue& queue) : queue_(queue) {}

  void* reserve(std::int64_t bytes) override;
  void unreserve(void* data, std::int64_t bytes) noexcept override;

 private:
  const Queue& queue_;
};

/// Copies in stream order through two pinned buffers, of which the host works on one while the device works
/// on the other. Small uploads share a buffer, so they do not wait for the device. Thread-safe. The
/// buffers are allocated at first use. One that uploads must keep to one stream.
class Staging {
 public:
  explicit Staging(const Queue& queue) : queue_(queue) {}

  void upload(CUstream stream, void* destination, std::span<const std::byte> source);
  void download(CUstream stream, std::span<std::byte> destination, const void* source);

 private:
  struct PinnedBuffer {
    Owned<void*> memory;
    Owned<CUevent> idle;  ///< Recorded after the buffer's last copy.
  };

  /// Room for up to `bytes`, which no queued copy uses.
  std::span<std::byte> take(CUstream stream, std::size_t bytes);

  const Queue& queue_;
  std::mutex mutex_;
  std::array<PinnedBuffer, 2> buffers_;
  std::size_t current_ = 0;
  std::size_t used_ = 0;
};

}  // namespace frit::devices::cuda
