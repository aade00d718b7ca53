#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <unordered_map>

#include "devices/allocator.h"
#include "devices/xpu/queue.h"

namespace frit::devices::xpu {

/// Its allocator makes one call at a time.
class DeviceMemory final : public MemorySource {
 public:
  DeviceMemory(const Context& context, std::deque<Queue>& queues, Rails& rails)
      : context_(context), queues_(queues), rails_(rails) {}

  void* reserve(std::int64_t bytes) override {
    std::shared_ptr<std::byte> block = context_.allocate_on_device(bytes);
    if (!block) return nullptr;
    void* data = block.get();
    rails_.add_fresh(data);
    blocks_.emplace(data, std::move(block));
    return data;
  }

  void unreserve(void* data, std::int64_t /*bytes*/) noexcept override {
    rails_.forget(data, rails_.positions());
    // The driver frees at once, whatever is queued. A block that may be in use stays until the device closes.
    if (std::ranges::all_of(queues_, &Queue::drain)) blocks_.erase(data);
  }

 private:
  const Context& context_;
  std::deque<Queue>& queues_;
  Rails& rails_;
  std::unordered_map<void*, std::shared_ptr<std::byte>> blocks_;
};

}  // namespace frit::devices::xpu
