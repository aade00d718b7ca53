#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <frit/graph_config.h>
#include <torch_frit/torch_frit.h>

#include "devices.h"
#include "events.h"
#include "fallback.h"
#include "generator.h"
#include "pinned.h"
#include "registration.h"
#include "storage.h"
#include "streams.h"

namespace torch_frit {
namespace {

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return device_count(); }
  c10::DeviceIndex getCurrentDevice() const override { return index_of(); }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return default_generator(index);
  }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override { return new_generator(index); }
  bool isPinnedPtr(const void* address) const override { return find_pinned(address) != nullptr; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, std::size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

}  // namespace

const std::vector<std::string>& register_everything() {
  static const std::vector<std::string> unknown_ops = [] {
    c10::register_privateuse1_backend("frit");
    static auto* const hooks = new Hooks;
    at::RegisterPrivateUse1HooksInterface(hooks);
    register_device_guard();
    register_graphs();
    register_profiler();
    register_memory_ops();
    register_pinned();
    register_copy();
    register_fallback();
    register_autocast();
    register_attention_choice();
    return register_lowerings();
  }();
  return unknown_ops;
}

void initialize() { register_everything(); }

c10::Device device(c10::DeviceIndex index) {
  initialize();
  return {device_type, index_of(c10::Device(device_type, index))};
}

c10::DeviceIndex device_count() { return static_cast<c10::DeviceIndex>(all_hardware().size()); }
frit::Device hardware_of(c10::Device device) { return all_hardware()[index_of(device)]; }
void synchronize(c10::Device device) { wait_for(device); }
void mark_iteration() { frit::mark_iteration(current_stream().stream); }
std::map<std::string, std::int64_t> fallback_counts() { return counted_fallbacks(); }

void manual_seed(std::uint64_t seed) {
  for (c10::DeviceIndex index = 0; index < device_count(); ++index) {
    HeldGenerator(std::nullopt, {device_type, index}).state() = {.seed = seed};
  }
}

}  // namespace torch_frit
