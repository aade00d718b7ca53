#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "devices/xpu/context.h"
#include "devices/xpu/module.h"

namespace frit::devices::xpu {

/// Commands that run one after another, and after all that is before them on their queue. It keeps alive what
/// they use, apart from tensors' memory. Nothing but `wait` and `has_finished` may be called while it runs.
class CommandList {
 public:
  /// Refers to the context, though not from its destructor.
  CommandList(const Context& context, Shared<ze_command_queue_handle_t> queue, std::uint32_t queue_group);

  ze_command_list_handle_t get() const { return list_.get(); }

  // Each of these replaces the commands, and closes the list.
  void record_upload(void* destination, std::span<const std::byte> source);
  /// From pinned memory, which it reads when it runs.
  void record_copy(void* destination, std::span<const std::byte> source);
  /// Returns where the bytes will be once the list has run.
  std::span<const std::byte> record_download(const void* source, std::size_t bytes);
  /// Returns where the device's ticks will be.
  const std::uint64_t* record_timestamp();
  /// The event may be null, which leaves only the fence.
  void record_signal(const Shared<ze_event_handle_t>& event);
  void record_wait(const Shared<ze_event_handle_t>& event);
  /// Leaves the list as it is, and only writes their parameters, if it has these calls already.
  void record_calls(const Calls& calls);

  /// Lets go of the kernels and the event.
  void release() noexcept;

  void execute();
  // Only after `execute`.
  void wait() const;
  /// Waits for that long at most.
  bool has_finished(std::chrono::nanoseconds patience = {}) const;

 private:
  struct Memory {
    std::shared_ptr<std::byte> data;
    std::size_t capacity = 0;
  };

  void begin();
  void append_barrier();
  void append_copy(void* destination, const void* source, std::size_t bytes);
  /// Returns where kernels will find what the staging memory holds when the list runs.
  const std::byte* append_parameters(std::size_t bytes);
  void append_call(const KernelCall& call, const std::byte* parameters);
  std::byte* staging(std::size_t bytes);

  const Context& context_;
  Shared<ze_command_queue_handle_t> queue_;
  Memory staging_;
  Memory parameter_block_;
  std::vector<KernelCall> calls_;
  Shared<ze_event_handle_t> event_;
  Shared<ze_fence_handle_t> fence_;
  Shared<ze_command_list_handle_t> list_;
};

/// Whether a wait with no timeout found the work done. Throws if it failed.
bool is_ready(ze_result_t status, const char* call);

}  // namespace frit::devices::xpu
