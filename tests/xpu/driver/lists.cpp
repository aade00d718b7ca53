// Recording commands, and the events that they name.

#include "tests/xpu/driver/lists.h"

#include <span>

#include "tests/xpu/driver/entry.h"
#include "tests/xpu/driver/memory.h"
#include "tests/xpu/driver/modules.h"

namespace frit::test_driver {
namespace {

struct EventPool : Object {
  static constexpr std::string_view name = "event pool";
  std::uint32_t size = 0;
  bool is_visible_to_host = false;
};

List& open_list(ze_command_list_handle_t handle) {
  auto& list = get<List>(handle);
  require(!list.is_closed, "this command list is closed");
  return list;
}

template <class T>
T& use(List& list, T& object) {
  require(&object.root() == &list.root(), "this {} belongs to another context than the command list",
          object.kind);
  list.uses.push_back(object.id);
  return object;
}

void require_no_events(ze_event_handle_t signalled, std::uint32_t wait_count) {
  require(signalled == nullptr && wait_count == 0, "the test driver has events only on barriers");
}

void create_list(ze_context_handle_t context, ze_device_handle_t device,
                 const ze_command_list_desc_t* description, ze_command_list_handle_t* handle) {
  auto& list = create<List>(&get<Context>(context));
  list.device = &get<Device>(device);
  list.group = description->commandQueueGroupOrdinal;
  list.give_to(handle);
}

void close_list(ze_command_list_handle_t list) { open_list(list).is_closed = true; }

void reset_list(ze_command_list_handle_t handle) {
  auto& list = get<List>(handle);
  require_idle(list, "reset");
  list.is_closed = false;
  list.segments.assign(1, {});
  list.uses.clear();
}

void append_barrier(ze_command_list_handle_t handle, ze_event_handle_t signalled, std::uint32_t wait_count,
                    ze_event_handle_t* awaited) {
  List& list = open_list(handle);
  Segment& segment = list.segments.back();
  segment.has_barrier = true;
  if (signalled != nullptr) segment.signalled = &use(list, get<Event>(signalled));
  for (ze_event_handle_t event : std::span(awaited, wait_count))
    segment.awaited.push_back(&use(list, get<Event>(event)));
  list.segments.emplace_back();
}

void append_copy(ze_command_list_handle_t handle, void* destination, const void* source, std::size_t bytes,
                 ze_event_handle_t signalled, std::uint32_t wait_count, ze_event_handle_t* /*awaited*/) {
  require_no_events(signalled, wait_count);
  List& list = open_list(handle);
  use(list, allocation_of(destination, bytes));
  use(list, allocation_of(source, bytes));
  list.segments.back().commands.emplace_back(
      [=](const Moment& moment) { copy(moment, destination, source, bytes); });
}

void append_timestamp(ze_command_list_handle_t handle, std::uint64_t* destination,
                      ze_event_handle_t signalled, std::uint32_t wait_count, ze_event_handle_t* /*awaited*/) {
  require_no_events(signalled, wait_count);
  List& list = open_list(handle);
  require(use(list, allocation_of(destination, sizeof *destination)).device == nullptr,
          "the test driver writes timestamps only to host memory");
  list.segments.back().commands.emplace_back([destination](const Moment& /*moment*/) {
    *destination =
        std::chrono::steady_clock::now().time_since_epoch() / Model::tick % (1ULL << Model::timer_bits);
  });
}

void append_launch(ze_command_list_handle_t handle, ze_kernel_handle_t kernel_handle,
                   const ze_group_count_t* grid, ze_event_handle_t signalled, std::uint32_t wait_count,
                   ze_event_handle_t* /*awaited*/) {
  require_no_events(signalled, wait_count);
  List& list = open_list(handle);
  const Kernel& kernel = use(list, get<Kernel>(kernel_handle));
  const auto [width, height, depth] = *grid;
  require(width >= 1 && width <= Model::max_grid_width && height >= 1 && height <= Model::max_grid_height &&
              depth == 1,
          "a grid of {} x {} x {} is beyond the limits", width, height, depth);
  require(list.group == Model::compute_group && list.device == kernel.device,
          "this command list cannot run that kernel");
  require(kernel.argument && kernel.group_size > 0, "this kernel has no argument or no group size");
  require(kernel.may_use_device_memory,
          "this kernel takes an address as a number, but has no indirect access");
  const std::array<std::size_t, 2> groups = {width, height};
  list.segments.back().commands.emplace_back(
      [&kernel, groups, argument = *kernel.argument, size = kernel.group_size](const Moment& moment) {
        watch(moment, [&] { opencl::run(kernel.code, argument, size, groups); });
      });
}

void create_pool(ze_context_handle_t context, const ze_event_pool_desc_t* description,
                 std::uint32_t /*device_count*/, ze_device_handle_t* /*devices*/,
                 ze_event_pool_handle_t* handle) {
  auto& pool = create<EventPool>(&get<Context>(context));
  pool.size = description->count;
  pool.is_visible_to_host = (description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0;
  pool.give_to(handle);
}

void create_event(ze_event_pool_handle_t owner, const ze_event_desc_t* description,
                  ze_event_handle_t* handle) {
  auto& pool = get<EventPool>(owner);
  require(description->index < pool.size && std::cmp_less(pool.children, pool.size),
          "this event pool has no such place");
  auto& event = create<Event>(&pool);
  event.carries_writes = description->signal != 0 && description->wait != 0;
  event.give_to(handle);
}

void reset_event(ze_event_handle_t handle) {
  auto& event = get<Event>(handle);
  require(static_cast<const EventPool*>(event.parent)->is_visible_to_host, "the host cannot see this event");
  require_idle(event, "reset");
  event.is_signalled = false;
}

}  // namespace
}  // namespace frit::test_driver

using namespace frit::test_driver;

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t /*version*/, ze_command_list_dditable_t* table) {
  table->pfnCreate = entry<"zeCommandListCreate", create_list>;
  table->pfnDestroy = entry<"zeCommandListDestroy", destroy_handle<List>>;
  table->pfnClose = entry<"zeCommandListClose", close_list>;
  table->pfnReset = entry<"zeCommandListReset", reset_list>;
  table->pfnAppendBarrier = entry<"zeCommandListAppendBarrier", append_barrier>;
  table->pfnAppendMemoryCopy = entry<"zeCommandListAppendMemoryCopy", append_copy>;
  table->pfnAppendWriteGlobalTimestamp = entry<"zeCommandListAppendWriteGlobalTimestamp", append_timestamp>;
  table->pfnAppendLaunchKernel = entry<"zeCommandListAppendLaunchKernel", append_launch>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t /*version*/, ze_event_pool_dditable_t* table) {
  table->pfnCreate = entry<"zeEventPoolCreate", create_pool>;
  table->pfnDestroy = entry<"zeEventPoolDestroy", destroy_handle<EventPool>>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t /*version*/, ze_event_dditable_t* table) {
  table->pfnCreate = entry<"zeEventCreate", create_event>;
  table->pfnDestroy = entry<"zeEventDestroy", destroy_handle<Event>>;
  table->pfnHostReset = entry<"zeEventHostReset", reset_event>;
  return ZE_RESULT_SUCCESS;
}
