#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include <level_zero/ze_api.h>

#include "tests/xpu/driver/rules.h"

namespace frit::test_driver {

inline void check(ze_result_t status) {
  require(status == ZE_RESULT_SUCCESS, "a call failed with {:#x}", static_cast<unsigned>(status));
}

/// Level Zero as a program uses it, through the loader. It destroys nothing: each has a process of its own.
struct Session {
  Session() {
    std::uint32_t one = 1;
    ze_driver_handle_t driver = nullptr;
    check(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    check(zeDriverGet(&one, &driver));
    check(zeDeviceGet(driver, &one, &device));
    const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    check(zeContextCreate(driver, &description, &context));
    queue = new_queue();
    list = new_list();
    const ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    check(zeMemAllocHost(context, &on_host, sizeof(int), sizeof(int), reinterpret_cast<void**>(&host)));
    *host = 0;
    data = allocate(sizeof(int));
  }

  int* allocate(std::size_t bytes) const {
    const ze_device_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void* address = nullptr;
    check(zeMemAllocDevice(context, &description, bytes, sizeof(int), device, &address));
    return static_cast<int*>(address);
  }

  ze_command_queue_handle_t new_queue() const {
    const ze_command_queue_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                                 .ordinal = Model::compute_group};
    ze_command_queue_handle_t made = nullptr;
    check(zeCommandQueueCreate(context, device, &description, &made));
    return made;
  }

  ze_command_list_handle_t new_list() const {
    const ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                                .commandQueueGroupOrdinal = Model::compute_group};
    ze_command_list_handle_t made = nullptr;
    check(zeCommandListCreate(context, device, &description, &made));
    return made;
  }

  ze_event_handle_t new_event(ze_event_scope_flags_t scope) const {
    const ze_event_pool_desc_t of_pool = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .count = 1};
    ze_event_pool_handle_t pool = nullptr;
    check(zeEventPoolCreate(context, &of_pool, 0, nullptr, &pool));
    const ze_event_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = scope, .wait = scope};
    ze_event_handle_t made = nullptr;
    check(zeEventCreate(pool, &description, &made));
    return made;
  }

  /// Appends the kernel that adds 1 at `place`, and returns it.
  ze_kernel_handle_t increment(const int* place, std::uint32_t group_size = 1,
                               std::uint32_t groups = 1) const {
    std::ifstream file(std::filesystem::read_symlink("/proc/self/exe").replace_filename("increment.spv"),
                       std::ios::binary);
    const std::string code(std::istreambuf_iterator<char>(file), {});
    const ze_module_desc_t of_module = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                        .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                        .inputSize = code.size(),
                                        .pInputModule = reinterpret_cast<const std::uint8_t*>(code.data())};
    ze_module_handle_t module = nullptr;
    check(zeModuleCreate(context, device, &of_module, &module, nullptr));
    const ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "increment"};
    ze_kernel_handle_t kernel = nullptr;
    check(zeKernelCreate(module, &description, &kernel));
    check(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
    check(zeKernelSetGroupSize(kernel, group_size, 1, 1));
    const auto address = reinterpret_cast<std::uint64_t>(place);
    check(zeKernelSetArgumentValue(kernel, 0, sizeof address, &address));
    const ze_group_count_t grid = {groups, 1, 1};
    check(zeCommandListAppendLaunchKernel(list, kernel, &grid, nullptr, 0, nullptr));
    return kernel;
  }

  void copy(int* destination, const int* source) const {
    check(zeCommandListAppendMemoryCopy(list, destination, source, sizeof(int), nullptr, 0, nullptr));
  }

  void barrier() const { check(zeCommandListAppendBarrier(list, nullptr, 0, nullptr)); }
  void execute() { check(zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr)); }
  void wait() const { check(zeCommandQueueSynchronize(queue, UINT64_MAX)); }

  void submit() {
    check(zeCommandListClose(list));
    execute();
  }

  void run() {
    submit();
    wait();
  }

  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;
  ze_command_queue_handle_t queue = nullptr;
  ze_command_list_handle_t list = nullptr;
  int* host = nullptr;
  int* data = nullptr;  ///< On the device.
};

}  // namespace frit::test_driver
