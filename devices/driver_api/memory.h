#pragma once

#include <bit>
#include <cstddef>

#include "devices/allocator.h"
#include "devices/driver_api/queue.h"

namespace frit::devices::driver_api {

template <class Driver>
typename Driver::Address address_of(const void* data, std::size_t offset = 0) {
  return std::bit_cast<typename Driver::Address>(reinterpret_cast<std::uintptr_t>(data) + offset);
}

template <class Driver>
class DeviceMemory final : public MemorySource {
 public:
  DeviceMemory(const Queue<Driver>& queue, Rails& rails) : queue_(queue), rails_(rails) {}

  void* reserve(std::int64_t bytes) override {
    const auto scope = queue_.enter();
    std::size_t free = 0;
    std::size_t total = 0;
    driver<Driver>().get_free_memory(&free, &total);
    if (free < bytes + headroom_bytes) return nullptr;
    typename Driver::Address address{};
    const auto status = driver<Driver>().allocate.attempt(&address, bytes);
    if (status == Driver::out_of_memory) return nullptr;
    check_status(status, driver<Driver>().allocate.symbol());
    rails_.add_fresh(reinterpret_cast<void*>(address));
    return reinterpret_cast<void*>(address);
  }

  void unreserve(void* data, std::int64_t /*bytes*/) noexcept override {
    rails_.forget(data, rails_.positions());
    queue_.destroy_past_work(driver<Driver>().free)(address_of<Driver>(data));
  }

 private:
  /// What tensors leave to kernels, graphs and the workspaces of libraries.
  static constexpr std::size_t headroom_bytes = std::size_t{128} << 20;

  const Queue<Driver>& queue_;
  Rails& rails_;
};

template <class Driver>
class PinnedMemory final : public MemorySource {
 public:
  explicit PinnedMemory(const Queue<Driver>& queue) : queue_(queue) {}

  void* reserve(std::int64_t bytes) override {
    const auto scope = queue_.enter();
    void* data = nullptr;
    const auto status = driver<Driver>().allocate_pinned(&data, bytes);
    if (status == Driver::out_of_memory) return nullptr;
    check_status(status, "pinning memory");
    return data;
  }

  void unreserve(void* data, std::int64_t /*bytes*/) noexcept override {
    queue_.destroy_past_work(driver<Driver>().free_pinned)(data);
  }

 private:
  const Queue<Driver>& queue_;
};

}  // namespace frit::devices::driver_api
