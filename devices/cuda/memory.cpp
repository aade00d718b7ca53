#include "devices/cuda/memory.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"

namespace frit::devices::cuda {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{4} << 20;
constexpr std::int64_t copy_alignment = 256;
/// What tensors leave to kernels, graphs and the workspaces of libraries.
constexpr std::size_t headroom_bytes = std::size_t{128} << 20;

CUdeviceptr address_of(const void* data) { return std::bit_cast<CUdeviceptr>(data); }

}  // namespace

void* DeviceMemory::reserve(std::int64_t bytes) {
  const ContextScope scope = queue_.enter();
  std::size_t free = 0;
  std::size_t total = 0;
  driver().get_free_memory(&free, &total);
  if (free < bytes + headroom_bytes) return nullptr;
  CUdeviceptr address = 0;
  const CUresult status = driver().allocate.attempt(&address, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check_status(status, "cuMemAlloc");
  rails_.add_fresh(std::bit_cast<void*>(address));
  return std::bit_cast<void*>(address);
}

void DeviceMemory::unreserve(void* data, std::int64_t /*bytes*/) noexcept {
  rails_.forget(data, rails_.positions());
  queue_.destroy_past_work(driver().free)(address_of(data));
}

void* PinnedMemory::reserve(std::int64_t bytes) {
  const ContextScope scope = queue_.enter();
  void* data = nullptr;
  const CUresult status = driver().allocate_pinned.attempt(&data, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check_status(status, "cuMemAllocHost");
  return data;
}

void PinnedMemory::unreserve(void* data, std::int64_t /*bytes*/) noexcept {
  queue_.destroy_past_work(driver().free_pinned)(data);
}

std::span<std::byte> Staging::take(CUstream stream, std::size_t bytes) {
  for (PinnedBuffer& buffer : buffers_) {
    if (buffer.memory) continue;
    buffer.idle = queue_.create_event();
    void* memory = nullptr;
    driver().allocate_pinned(&memory, buffer_bytes);
    buffer.memory = {memory, queue_.destroy_past_work(driver().free_pinned)};
  }
  bytes = std::min(bytes, buffer_bytes);
  if (used_ + bytes > buffer_bytes) {
    driver().record_event(buffers_[current_].idle.get(), stream);
    driver().wait_for_event(buffers_[1 - current_].idle.get());
    current_ = 1 - current_;
    used_ = 0;
  }
  const std::span room(static_cast<std::byte*>(buffers_[current_].memory.get()) + used_, bytes);
  used_ += round_up(static_cast<std::int64_t>(bytes), copy_alignment);
  return room;
}

void Staging::upload(CUstream stream, void* destination, std::span<const std::byte> source) {
  const std::scoped_lock lock(mutex_);
  const ContextScope scope = queue_.enter();
  for (std::size_t done = 0; done < source.size();) {
    const std::span<std::byte> room = take(stream, source.size() - done);
    std::ranges::copy(source.subspan(done, room.size()), room.begin());
    driver().copy_to_device(address_of(destination) + done, room.data(), room.size(), stream);
    done += room.size();
  }
}

// Each piece is emptied while the next one arrives. Every piece but the last fills a buffer, so two in a row
// never share one.
void Staging::download(CUstream stream, std::span<std::byte> destination, const void* source) {
  const std::scoped_lock lock(mutex_);
  const ContextScope scope = queue_.enter();
  std::span<const std::byte> arrived;
  for (std::size_t done = 0; done < destination.size();) {
    const std::span<std::byte> room = take(stream, destination.size() - done);
    driver().copy_to_host(room.data(), address_of(source) + done, room.size(), stream);
    std::ranges::copy(arrived, destination.subspan(done - arrived.size()).begin());
    driver().wait_for_stream(stream);
    arrived = room;
    done += room.size();
  }
  std::ranges::copy(arrived, destination.last(arrived.size()).begin());
}

}  // namespace frit::devices::cuda
