#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <span>

#include "devices/driver_api/memory.h"
#include "support/arithmetic.h"

namespace frit::devices::driver_api {

/// Copies in stream order through two pinned buffers, of which the host works on one while the device works
/// on the other. Small uploads share a buffer, so they do not wait for the device. Thread-safe. The
/// buffers are allocated at first use. One that uploads must keep to one stream.
template <class Driver>
class Staging {
  using Stream = typename Driver::Stream;

 public:
  explicit Staging(const Queue<Driver>& queue) : queue_(queue) {}

  void upload(Stream stream, void* destination, std::span<const std::byte> source) {
    const std::scoped_lock lock(mutex_);
    const auto scope = queue_.enter();
    for (std::size_t done = 0; done < source.size();) {
      const std::span<std::byte> room = take(stream, source.size() - done);
      std::ranges::copy(source.subspan(done, room.size()), room.begin());
      driver<Driver>().copy_to_device(address_of<Driver>(destination, done), room.data(), room.size(),
                                      stream);
      done += room.size();
    }
  }

  // Each piece is emptied while the next one arrives. Every piece but the last fills a buffer, so two in a
  // row never share one.
  void download(Stream stream, std::span<std::byte> destination, const void* source) {
    const std::scoped_lock lock(mutex_);
    const auto scope = queue_.enter();
    std::span<const std::byte> arrived;
    for (std::size_t done = 0; done < destination.size();) {
      const std::span<std::byte> room = take(stream, destination.size() - done);
      driver<Driver>().copy_to_host(room.data(), address_of<Driver>(source, done), room.size(), stream);
      std::ranges::copy(arrived, destination.subspan(done - arrived.size()).begin());
      driver<Driver>().wait_for_stream(stream);
      arrived = room;
      done += room.size();
    }
    std::ranges::copy(arrived, destination.last(arrived.size()).begin());
  }

 private:
  static constexpr std::size_t buffer_bytes = std::size_t{4} << 20;
  static constexpr std::int64_t copy_alignment = 256;

  struct PinnedBuffer {
    Owned<Driver, void*> memory;
    OwnedEvent<Driver> idle;  ///< Recorded after the buffer's last copy.
  };

  /// Room for up to `bytes`, which no queued copy uses.
  std::span<std::byte> take(Stream stream, std::size_t bytes) {
    for (PinnedBuffer& buffer : buffers_) {
      if (buffer.memory) continue;
      buffer.idle = queue_.create_event();
      void* memory = nullptr;
      check_status(driver<Driver>().allocate_pinned(&memory, buffer_bytes), "pinning memory");
      buffer.memory = {memory, queue_.destroy_past_work(driver<Driver>().free_pinned)};
    }
    bytes = std::min(bytes, buffer_bytes);
    if (used_ + bytes > buffer_bytes) {
      driver<Driver>().record_event(buffers_[current_].idle.get(), stream);
      driver<Driver>().wait_for_event(buffers_[1 - current_].idle.get());
      current_ = 1 - current_;
      used_ = 0;
    }
    const std::span room(static_cast<std::byte*>(buffers_[current_].memory.get()) + used_, bytes);
    used_ += round_up(static_cast<std::int64_t>(bytes), copy_alignment);
    return room;
  }

  const Queue<Driver>& queue_;
  std::mutex mutex_;
  std::array<PinnedBuffer, 2> buffers_;
  std::size_t current_ = 0;
  std::size_t used_ = 0;
};

}  // namespace frit::devices::driver_api
