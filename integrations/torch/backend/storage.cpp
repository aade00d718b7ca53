#include "storage.h"

#include <map>
#include <mutex>

#include <c10/core/CachingDeviceAllocator.h>
#include <frit/introspection.h>
#include <frit/views.h>

#include "allocation.h"
#include "call.h"
#include "devices.h"

namespace torch_frit {
namespace {

void copy_bytes(Allocation::Place destination, Allocation::Place source, std::size_t count) {
  const auto bytes_at = [&](Allocation::Place place) {
    return frit::Tensor(place.allocation.use(), frit::DType::u8,
                        {{static_cast<std::int64_t>(count)}, {1}, place.offset});
  };
  if (count > 0) call_frit([&] { frit::assign(bytes_at(destination), bytes_at(source)); });
}

c10::DataPtr allocate_on(c10::Device device, std::size_t bytes) {
  return Allocation::make(client_of(device).create_empty_handle(static_cast<std::int64_t>(bytes)), device,
                          true);
}

class DeviceAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override { return allocate_on({device_type, index_of()}, bytes); }

  void copy_data(void* destination, const void* source, std::size_t count) const override {
    copy_bytes(Allocation::find(destination), Allocation::find(source), count);
  }

  // For `torch.accelerator`.

  bool initialized() override { return !started_devices().empty(); }
  void recordStream(const c10::DataPtr& /*pointer*/, c10::Stream /*stream*/) override {}

  void emptyCache(c10::MempoolId_t /*pool*/) override {
    for (const c10::Device device : started_devices()) frit::trim_memory(client_of(device).device());
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    const frit::AllocatorStats ours = stats_of(index);
    c10::CachingDeviceAllocator::DeviceStats stats;
    const std::scoped_lock lock(mutex_);
    stats.allocation[0].allocated = ours.num_allocs - at_reset_[index].num_allocs;
    stats.num_alloc_retries = ours.num_refusals - at_reset_[index].num_refusals;
    stats.allocated_bytes[0].current = ours.bytes_in_use;
    stats.allocated_bytes[0].peak = ours.peak_bytes_in_use;
    stats.reserved_bytes[0].current = ours.bytes_reserved;
    stats.reserved_bytes[0].peak = ours.peak_bytes_reserved;
    return stats;
  }

  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex index) override {
    const frit::AllocatorStats stats = stats_of(index);
    return {stats.bytes_limit - stats.bytes_in_use, stats.bytes_limit};
  }

  void resetAccumulatedStats(c10::DeviceIndex index) override {
    const frit::AllocatorStats present = stats_of(index);
    const std::scoped_lock lock(mutex_);
    at_reset_[index] = present;
  }

  void resetPeakStats(c10::DeviceIndex index) override {
    frit::reset_peak_memory_stats(client_of(c10::Device(device_type, index)).device());
  }

 private:
  static frit::AllocatorStats stats_of(c10::DeviceIndex index) {
    return frit::allocator_stats(client_of(c10::Device(device_type, index)).device());
  }

  std::mutex mutex_;
  std::map<c10::DeviceIndex, frit::AllocatorStats> at_reset_;
};

}  // namespace

c10::Allocator* device_allocator() {
  static auto* const allocator = new DeviceAllocator;
  return allocator;
}

c10::Storage storage_from(frit::TensorHandle handle, c10::Device device) {
  const auto bytes = static_cast<std::size_t>(handle.size_bytes());
  return {c10::Storage::use_byte_size_t(), bytes, Allocation::make(std::move(handle), device, false),
          device_allocator(), true};
}

void resize_storage(const c10::Storage& storage, std::size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr resized = allocate_on(storage.device(), bytes);
  copy_bytes(Allocation::find(resized), Allocation::find(storage.data_ptr()),
             std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}

}  // namespace torch_frit
