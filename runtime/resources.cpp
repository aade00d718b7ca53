#include <frit/resources.h>

#include "devices/registry.h"
#include "runtime/server.h"
#include "support/error.h"
#include "support/log.h"

namespace frit {
namespace {

using detail::FusionServer;

class HostsMemory final : public devices::MemorySource {
 public:
  HostsMemory(FusionServer& server, std::shared_ptr<DeviceAllocator> allocator)
      : device_(server.device()), backend_(server.backend()), allocator_(std::move(allocator)) {}

  void* reserve(std::int64_t bytes) override {
    void* block = nullptr;
    try {
      backend_.run_native([&] { block = allocator_->allocate(request_for(bytes)); });
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
    if (reinterpret_cast<std::uintptr_t>(block) % alignment != 0) {
      unreserve(block, bytes);
      fail<DeviceError>("the allocator of {} gave a block that is not aligned to {} bytes",
                        to_string(device_), alignment);
    }
    if (block != nullptr) backend_.rails().add_fresh(block);
    return block;
  }

  void unreserve(void* block, std::int64_t bytes) noexcept override {
    try {
      backend_.wait_for_all();
      backend_.rails().forget(block, backend_.rails().positions());
      backend_.run_native([&] { allocator_->deallocate(block, request_for(bytes)); });
    } catch (const DeviceError& error) {
      log_message(LogLevel::error, "keeping a block that the device may still use: {}", error.what());
    }
  }

 private:
  MemoryRequest request_for(std::int64_t bytes) const {
    return {device_, bytes, alignment, backend_.native_stream(0)};
  }

  Device device_;
  devices::Backend& backend_;
  std::shared_ptr<DeviceAllocator> allocator_;
};

}  // namespace

void set_allocator(Device device, std::shared_ptr<DeviceAllocator> allocator) {
  FusionServer& server = FusionServer::of(device);
  server.backend().allocator().set_source(
      allocator ? std::make_unique<HostsMemory>(server, std::move(allocator)) : nullptr);
}

void set_cpu_device_count(int count) {
  if (count < 1 || count > devices::max_cpu_devices) {
    fail("set_cpu_device_count: the count must be from 1 to {}, not {}", devices::max_cpu_devices, count);
  }
  for (const FusionServer* server : FusionServer::started()) {
    const Device device = server->device();
    if (device.type == DeviceType::cpu && device.index >= count) {
      fail("set_cpu_device_count: {} would leave out {}, which is in use", count, to_string(device));
    }
  }
  devices::choose_cpu_count(count);
}

}  // namespace frit
