#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include <frit/device.h>

#include "devices/allocator.h"

namespace frit::runtime {

/// One block that holds the temporaries of any of a pool's graphs. Nothing in it outlives a replay, and
/// `Rails` keeps replays that share it apart, so the graphs may run in any order and on any stream.
class ScratchPool {
 public:
  /// Only the server's work calls it. The block may move as it grows, and graphs then get the new address.
  std::byte* reserve(std::int64_t bytes, devices::Allocator& allocator, devices::Rail rail) {
    if (bytes > bytes_) {
      block_ = {};
      bytes_ = 0;
      block_ = allocator.allocate(bytes, rail);
      bytes_ = bytes;
    }
    return static_cast<std::byte*>(block_.data());
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  devices::Buffer block_;
  std::atomic<std::int64_t> bytes_ = 0;
};

}  // namespace frit::runtime

namespace frit::detail {

/// What a `GraphPoolHandle` refers to. Graphs own the memory, and this only finds it. Thread-safe.
class PoolIdentity {
 public:
  explicit PoolIdentity(Device device) : device_(device) {}

  Device device() const { return device_; }

  std::shared_ptr<runtime::ScratchPool> memory() {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<runtime::ScratchPool> memory = memory_.lock();
    if (!memory) memory_ = memory = std::make_shared<runtime::ScratchPool>();
    return memory;
  }

 private:
  Device device_;
  std::mutex mutex_;
  std::weak_ptr<runtime::ScratchPool> memory_;
};

}  // namespace frit::detail
