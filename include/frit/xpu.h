#pragma once

#include <cstdint>

#include <frit/version.h>

namespace frit {

/// What `OperationContext::native_stream` points to on an XPU. Level Zero cannot tell a queue's context, so
/// it comes with it. The handles are Frit's, and are valid as long as the device's client.
struct XpuQueue {
  void* context = nullptr;    ///< The `ze_context_handle_t`. Memory that a tensor adopts must come from it.
  void* device = nullptr;     ///< The `ze_device_handle_t`.
  void* queue = nullptr;      ///< The `ze_command_queue_handle_t` to execute lists on.
  std::uint32_t ordinal = 0;  ///< Of the queue's group, which those lists must name.
};

}  // namespace frit
