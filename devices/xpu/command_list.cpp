// Level Zero orders nothing by itself, not even two lists on one queue, so a barrier stands before each list
// and after each command.
//
// Kernels read their parameters from a block of device memory, which the list's first command fills from the
// list's staging memory on the host. So the same closed list runs with whatever the host has last put there.

#include "devices/xpu/command_list.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace frit::devices::xpu {
namespace {

std::size_t capacity_for(std::size_t bytes) { return std::max<std::size_t>(std::bit_ceil(bytes), 4096); }

}  // namespace

bool is_ready(ze_result_t status, const char* call) {
  if (status == ZE_RESULT_NOT_READY) return false;
  check_status(status, call);
  return true;
}

CommandList::CommandList(const Context& context, Shared<ze_command_queue_handle_t> queue,
                         std::uint32_t queue_group)
    : context_(context), queue_(std::move(queue)) {
  const ze_fence_desc_t fence_description = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC};
  ze_fence_handle_t fence = nullptr;
  driver().create_fence(queue_.get(), &fence_description, &fence);
  fence_ = own(fence, driver().destroy_fence, queue_);

  const ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                              .commandQueueGroupOrdinal = queue_group};
  ze_command_list_handle_t list = nullptr;
  driver().create_list(context.get(), context.device(), &description, &list);
  list_ = context.own(list, driver().destroy_list);
}

void CommandList::record_upload(void* destination, std::span<const std::byte> source) {
  begin();
  std::byte* staged = staging(source.size());
  std::ranges::copy(source, staged);
  append_copy(destination, staged, source.size());
  driver().close_list(get());
}

void CommandList::record_copy(void* destination, std::span<const std::byte> source) {
  begin();
  append_copy(destination, source.data(), source.size());
  driver().close_list(get());
}

std::span<const std::byte> CommandList::record_download(const void* source, std::size_t bytes) {
  begin();
  std::byte* staged = staging(bytes);
  append_copy(staged, source, bytes);
  driver().close_list(get());
  return {staged, bytes};
}

const std::uint64_t* CommandList::record_timestamp() {
  begin();
  auto* ticks = reinterpret_cast<std::uint64_t*>(staging(sizeof(std::uint64_t)));
  driver().append_timestamp(get(), ticks, nullptr, 0, nullptr);
  append_barrier();
  driver().close_list(get());
  return ticks;
}

void CommandList::record_signal(const Shared<ze_event_handle_t>& event) {
  begin();
  event_ = event;
  driver().append_barrier(get(), event.get(), 0, nullptr);
  driver().close_list(get());
}

void CommandList::record_wait(const Shared<ze_event_handle_t>& event) {
  begin();
  event_ = event;
  ze_event_handle_t awaited = event.get();
  driver().append_barrier(get(), nullptr, 1, &awaited);
  driver().close_list(get());
}

void CommandList::record_calls(const Calls& calls) {
  const std::span<const std::byte> parameters = std::as_bytes(calls.parameters());
  if (calls_.empty() || calls_ != calls.calls()) {
    begin();
    const std::byte* block = append_parameters(parameters.size());
    for (const KernelCall& call : calls.calls()) append_call(call, block);
    driver().close_list(get());
    calls_ = calls.calls();
  }
  std::ranges::copy(parameters, staging_.data.get());
}

void CommandList::release() noexcept {
  calls_.clear();
  event_ = nullptr;
}

void CommandList::execute() {
  ze_command_list_handle_t list = get();
  driver().reset_fence(fence_.get());
  driver().execute(queue_.get(), 1, &list, fence_.get());
}

void CommandList::wait() const {
  driver().wait_for_fence(fence_.get(), std::numeric_limits<std::uint64_t>::max());
}

bool CommandList::has_finished(std::chrono::nanoseconds patience) const {
  return is_ready(driver().wait_for_fence.attempt(fence_.get(), patience.count()), "zeFenceHostSynchronize");
}

void CommandList::begin() {
  release();
  driver().reset_list(get());
  append_barrier();
}

void CommandList::append_barrier() { driver().append_barrier(get(), nullptr, 0, nullptr); }

void CommandList::append_copy(void* destination, const void* source, std::size_t bytes) {
  driver().append_copy(get(), destination, source, bytes, nullptr, 0, nullptr);
  append_barrier();
}

const std::byte* CommandList::append_parameters(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const std::byte* staged = staging(bytes);
  if (parameter_block_.capacity < bytes) {
    std::shared_ptr<std::byte> block = context_.allocate_on_device(capacity_for(bytes));
    // Tensors may have filled the device. Kernels can read the host's memory too, if more slowly.
    if (!block) return staged;
    parameter_block_ = {std::move(block), capacity_for(bytes)};
  }
  append_copy(parameter_block_.data.get(), staged, bytes);
  return parameter_block_.data.get();
}

void CommandList::append_call(const KernelCall& call, const std::byte* parameters) {
  const auto address = std::bit_cast<ir::Word>(parameters + (call.first_parameter * sizeof(ir::Word)));
  const ze_group_count_t grid = {call.grid_width, call.grid_height, 1};
  driver().set_group_size(call.kernel.get(), call.threads, 1, 1);
  driver().set_argument(call.kernel.get(), 0, sizeof address, &address);
  driver().append_launch(get(), call.kernel.get(), &grid, nullptr, 0, nullptr);
  append_barrier();
}

std::byte* CommandList::staging(std::size_t bytes) {
  if (staging_.capacity < bytes)
    staging_ = {context_.allocate_on_host(capacity_for(bytes)), capacity_for(bytes)};
  return staging_.data.get();
}

}  // namespace frit::devices::xpu
