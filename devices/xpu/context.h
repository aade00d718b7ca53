#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "devices/xpu/driver.h"
#include "devices/xpu/hardware.h"

namespace frit::devices::xpu {

/// One device, and the Level Zero context that Frit's objects on it belong to. Thread-safe.
class Context {
 public:
  explicit Context(Hardware hardware);

  const Hardware& hardware() const { return hardware_; }
  ze_device_handle_t device() const { return hardware_.device; }
  ze_context_handle_t get() const { return context_.get(); }

  template <class Handle>
  Shared<Handle> own(Handle handle, const LibraryFunction<ze_result_t(Handle)>& destroy) const {
    return xpu::own(handle, destroy, context_);
  }

  /// Aligned to 256 bytes, and resident. Null if the device has no room.
  std::shared_ptr<std::byte> allocate_on_device(std::size_t bytes) const;
  /// Memory that both the host and the device can reach.
  std::shared_ptr<std::byte> allocate_on_host(std::size_t bytes) const;

 private:
  std::shared_ptr<std::byte> own_memory(void* memory) const;

  Hardware hardware_;
  Shared<ze_context_handle_t> context_;
};

}  // namespace frit::devices::xpu
