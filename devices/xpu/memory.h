#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

#include "devices/allocator.h"
#include "devices/xpu/queue.h"

namespace frit::devices::xpu {

/// Its allocator makes one call at a time.
class Memory final : public MemorySource {
 public:
  using Allocate = std::function<std::shared_ptr<std::byte>(std::size_t)>;

  Memory(Allocate allocate, std::deque<Queue>& queues, Rails& rails)
      : allocate_(std::move(allocate)), queues_(queues), rails_(rails) {}

  void* reserve(std::int64_t bytes) override {
    std::shared_ptr<std::byte> block = allocate_(bytes);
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
  Allocate allocate_;
  std::deque<Queue>& queues_;
  Rails& rails_;
  std::unordered_map<void*, std::shared_ptr<std::byte>> blocks_;
};

}  // namespace frit::devices::xpu
