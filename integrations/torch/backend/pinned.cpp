#include "pinned.h"

#include <map>
#include <mutex>

#include <ATen/core/CachingHostAllocator.h>
#include <frit/introspection.h>

#include "devices.h"
#include "registration.h"

namespace torch_frit {
namespace {

class PinnedAllocator final : public at::HostAllocator {
 public:
  static PinnedAllocator& instance() {
    static auto* const only = new PinnedAllocator;
    return *only;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    const std::shared_ptr<std::byte> block = client_of().allocate_pinned(static_cast<std::int64_t>(bytes));
    const std::scoped_lock lock(mutex_);
    blocks_[block.get()] = {block, bytes};
    return {block.get(), block.get(), release, c10::DeviceType::CPU};
  }

  void copy_data(void* destination, const void* source, std::size_t count) const override {
    default_copy_data(destination, source, count);
  }

  /// An upload holds its source itself.
  bool record_event(void* /*address*/, void* /*context*/, c10::Stream /*stream*/) override { return false; }

  void empty_cache() override {
    for (const c10::Device device : started_devices()) frit::trim_memory(client_of(device).device());
  }

  at::HostStats get_stats() override {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "frit does not count pinned memory");
  }
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}

  std::shared_ptr<const std::byte> find(const std::byte* address) {
    const std::scoped_lock lock(mutex_);
    const auto after = blocks_.upper_bound(address);
    if (after == blocks_.begin()) return nullptr;
    const auto& [memory, bytes] = std::prev(after)->second;
    if (!std::less()(address, memory.get() + bytes)) return nullptr;
    return {memory, address};
  }

 private:
  struct Block {
    std::shared_ptr<const std::byte> memory;
    std::size_t bytes = 0;
  };

  static void release(void* block) {
    const std::scoped_lock lock(instance().mutex_);
    instance().blocks_.erase(static_cast<const std::byte*>(block));
  }

  std::mutex mutex_;
  std::map<const std::byte*, Block> blocks_;
};

}  // namespace

c10::Allocator* pinned_allocator() { return &PinnedAllocator::instance(); }
void register_pinned() { at::setHostAllocator(device_type, &PinnedAllocator::instance()); }

std::shared_ptr<const std::byte> find_pinned(const void* address) {
  return PinnedAllocator::instance().find(static_cast<const std::byte*>(address));
}

}  // namespace torch_frit
