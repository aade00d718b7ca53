// Running commands as late, and as far out of order, as the specification allows. Nothing runs until the host
// waits, and then only what that wait needs. Commands with no barrier between them run last to first.

#include <deque>
#include <ranges>

#include "tests/xpu/driver/entry.h"
#include "tests/xpu/driver/lists.h"

namespace frit::test_driver {
namespace {

struct Fence : Object {
  static constexpr std::string_view name = "fence";
  bool is_signalled = false;
  Clock clock;
};

struct Submission {
  const List* list;
  Fence* fence;
  std::vector<Object*> uses;
  Clock host;
  std::size_t next_segment = 0;
};

/// What the host has waited for.
Clock& host_clock() {
  static auto* const clock = new Clock;
  return *clock;
}

}  // namespace

struct Queue : Object {
  static constexpr std::string_view name = "command queue";

  /// Runs the next segment.
  void step() {
    require(!std::exchange(is_stepping, true), "queues wait for each other, and would hang");
    Submission& submission = pending.front();
    const Segment& segment = submission.list->segments[submission.next_segment++];
    clock.merge(submission.host);
    for (const auto& command : std::views::reverse(segment.commands))
      command({root(), *device, clock, {{{id, ++commands_run}}}});
    if (segment.has_barrier) pass_barrier(segment);
    if (submission.next_segment == submission.list->segments.size()) finish();
    is_stepping = false;
  }

  Clock all_so_far() const {
    Clock all = clock;
    all.counts[id] = commands_run;
    return all;
  }

  void pass_barrier(const Segment& segment) {
    // A barrier that waits for events waits for nothing else.
    if (segment.awaited.empty()) clock = all_so_far();
    for (const Event* event : segment.awaited) {
      require(event->is_signalled || event->signaller != nullptr,
              "a queue waits for an event that nothing signals");
      while (!event->is_signalled) event->signaller->step();
      if (event->carries_writes) clock.merge(event->clock);
    }
    if (Event* event = segment.signalled) {
      event->is_signalled = true;
      event->signaller = nullptr;
      event->clock = clock;
    }
  }

  void finish() {
    if (Fence* fence = pending.front().fence) {
      fence->is_signalled = true;
      fence->clock = all_so_far();
    }
    for (Object* object : pending.front().uses) --object->queued_uses;
    pending.pop_front();
  }

  const Device* device = nullptr;
  std::uint32_t group = 0;
  std::deque<Submission> pending;
  Clock clock;  ///< What the next command is behind.
  std::int64_t commands_run = 0;
  bool is_stepping = false;
};

namespace {

void create_queue(ze_context_handle_t context, ze_device_handle_t device,
                  const ze_command_queue_desc_t* description, ze_command_queue_handle_t* handle) {
  require(
      description->ordinal <= Model::compute_group &&
          description->index < (description->ordinal == Model::compute_group ? Model::compute_engines : 1),
      "the device has no such engine");
  auto& queue = create<Queue>(&get<Context>(context));
  queue.device = &get<Device>(device);
  queue.group = description->ordinal;
  queue.give_to(handle);
}

void submit(Queue& queue, List& list, Fence* fence) {
  require(list.is_closed, "this command list is still open");
  require(list.parent == queue.parent && list.device == queue.device && list.group == queue.group,
          "this command list was made for another queue");
  require_idle(list, "executed again");
  Submission submission = {.list = &list, .fence = fence, .uses = {&queue, &list}, .host = host_clock()};
  if (fence != nullptr) submission.uses.push_back(fence);
  for (const Id id : list.uses) {
    require(objects().contains(id), "this command list uses an object that was destroyed");
    submission.uses.push_back(objects()[id].get());
  }
  for (const Segment& segment : list.segments) {
    if (Event* event = segment.signalled) {
      require(!event->is_signalled && event->signaller == nullptr,
              "this event is signalled again without a reset");
      event->signaller = &queue;
    }
  }
  for (Object* object : submission.uses) ++object->queued_uses;
  queue.pending.push_back(std::move(submission));
}

void execute(ze_command_queue_handle_t handle, std::uint32_t count, ze_command_list_handle_t* lists,
             ze_fence_handle_t fence_handle) {
  auto& queue = get<Queue>(handle);
  Fence* fence = fence_handle != nullptr ? &get<Fence>(fence_handle) : nullptr;
  require(fence == nullptr || (fence->parent == &queue && !fence->is_signalled && fence->queued_uses == 0),
          "this fence is another queue's, or has not been reset");
  for (std::uint32_t i = 0; i < count; ++i)
    submit(queue, get<List>(lists[i]), i + 1 == count ? fence : nullptr);
}

ze_result_t wait_for_queue(ze_command_queue_handle_t handle, std::uint64_t timeout) {
  auto& queue = get<Queue>(handle);
  if (timeout == 0 && !queue.pending.empty()) return ZE_RESULT_NOT_READY;
  const auto start = std::chrono::steady_clock::now();
  while (!queue.pending.empty()) {
    queue.step();
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (!queue.pending.empty() && std::cmp_greater(waited.count(), timeout)) return ZE_RESULT_NOT_READY;
  }
  host_clock().merge(queue.all_so_far());
  return ZE_RESULT_SUCCESS;
}

void create_fence(ze_command_queue_handle_t queue, const ze_fence_desc_t* description,
                  ze_fence_handle_t* handle) {
  auto& fence = create<Fence>(&get<Queue>(queue));
  fence.is_signalled = (description->flags & ZE_FENCE_FLAG_SIGNALED) != 0;
  fence.give_to(handle);
}

void reset_fence(ze_fence_handle_t handle) {
  auto& fence = get<Fence>(handle);
  require_idle(fence, "reset");
  fence.is_signalled = false;
}

ze_result_t wait_for_fence(ze_fence_handle_t handle, std::uint64_t timeout) {
  const auto& fence = get<Fence>(handle);
  if (timeout == 0 && !fence.is_signalled) return ZE_RESULT_NOT_READY;
  require(fence.is_signalled || fence.queued_uses > 0, "the host waits for a fence that nothing signals");
  while (!fence.is_signalled) static_cast<Queue*>(fence.parent)->step();
  host_clock().merge(fence.clock);
  return ZE_RESULT_SUCCESS;
}

}  // namespace
}  // namespace frit::test_driver

using namespace frit::test_driver;

ze_result_t zeGetCommandQueueProcAddrTable(ze_api_version_t /*version*/, ze_command_queue_dditable_t* table) {
  table->pfnCreate = entry<"zeCommandQueueCreate", create_queue>;
  table->pfnDestroy = entry<"zeCommandQueueDestroy", destroy_handle<Queue>>;
  table->pfnExecuteCommandLists = entry<"zeCommandQueueExecuteCommandLists", execute>;
  table->pfnSynchronize = entry<"zeCommandQueueSynchronize", wait_for_queue>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetFenceProcAddrTable(ze_api_version_t /*version*/, ze_fence_dditable_t* table) {
  table->pfnCreate = entry<"zeFenceCreate", create_fence>;
  table->pfnDestroy = entry<"zeFenceDestroy", destroy_handle<Fence>>;
  table->pfnReset = entry<"zeFenceReset", reset_fence>;
  table->pfnHostSynchronize = entry<"zeFenceHostSynchronize", wait_for_fence>;
  return ZE_RESULT_SUCCESS;
}
