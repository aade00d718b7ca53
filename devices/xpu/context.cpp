#include "devices/xpu/context.h"

#include <utility>

#include <fmt/core.h>

#include "devices/allocator.h"

namespace frit::devices::xpu {
namespace {

constexpr std::size_t alignment = 256;

/// An integrated GPU takes its memory from the host's.
bool is_out_of_memory(ze_result_t status) {
  return status == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || status == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

}  // namespace

Context::Context(Hardware hardware) : hardware_(std::move(hardware)) {
  const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  ze_context_handle_t context = nullptr;
  driver().create_context(hardware_.driver, &description, &context);
  context_ = xpu::own(context, driver().destroy_context, nullptr);
}

std::shared_ptr<std::byte> Context::allocate_on_device(std::size_t bytes) const {
  const bool is_huge = std::cmp_greater(bytes, hardware_.max_allocation_bytes);
  if (is_huge && !hardware_.can_exceed_max_allocation) {
    throw OutOfMemory(
        fmt::format("out of memory: cannot allocate {} bytes, since {} takes at most {} in one piece", bytes,
                    hardware_.properties.name, hardware_.max_allocation_bytes),
        true);
  }
  const ze_relaxed_allocation_limits_exp_desc_t any_size = {
      .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
      .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
  const ze_device_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                                  .pNext = is_huge ? &any_size : nullptr};
  void* address = nullptr;
  ze_result_t status =
      driver().allocate_on_device.attempt(get(), &description, bytes, alignment, device(), &address);
  if (is_out_of_memory(status)) return nullptr;
  check_status(status, "zeMemAllocDevice");
  std::shared_ptr<std::byte> memory = own_memory(address);
  // A driver may promise more than it has, and find out only at a launch, where nothing can be freed for it.
  status = driver().make_resident.attempt(get(), device(), address, bytes);
  if (is_out_of_memory(status)) return nullptr;
  check_status(status, "zeContextMakeMemoryResident");
  return memory;
}

std::shared_ptr<std::byte> Context::allocate_on_host(std::size_t bytes) const {
  const ze_host_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* address = nullptr;
  driver().allocate_on_host(get(), &description, bytes, alignment, &address);
  return own_memory(address);
}

std::shared_ptr<std::byte> Context::own_memory(void* memory) const {
  return {static_cast<std::byte*>(memory), [context = context_](std::byte* owned) {
            warn_unless_done(driver().free.attempt(context.get(), owned), "free memory");
          }};
}

}  // namespace frit::devices::xpu
