#include "devices/xpu/events.h"

namespace frit::devices::xpu {

void QueueEvents::wait(Rail waiter, Rail rail, int /*event*/) {
  if (queues_[rail].is_idle()) return;
  const Shared<ze_event_handle_t> event = take_event();
  // The signal goes first, since two queues may share an engine, which runs lists in turn.
  queues_[rail].submit_once([&](CommandList& list) { list.record_signal(event); });
  queues_[waiter].submit_once([&](CommandList& list) { list.record_wait(event); });
}

Shared<ze_event_handle_t> QueueEvents::take_event() {
  for (const Shared<ze_event_handle_t>& event : events_) {
    // Each list that uses an event holds it until it has run.
    if (event.use_count() > 1) continue;
    driver().reset_event(event.get());
    return event;
  }

  const ze_event_pool_desc_t pool_description = {
      .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 1};
  ze_device_handle_t device = context_.device();
  ze_event_pool_handle_t pool = nullptr;
  driver().create_event_pool(context_.get(), &pool_description, 1, &device, &pool);
  const Shared<ze_event_pool_handle_t> owned_pool = context_.own(pool, driver().destroy_event_pool);

  // Without a scope, an event would not make the one queue's writes visible to the other.
  const ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                       .signal = ZE_EVENT_SCOPE_FLAG_DEVICE,
                                       .wait = ZE_EVENT_SCOPE_FLAG_DEVICE};
  ze_event_handle_t event = nullptr;
  driver().create_event(pool, &description, &event);
  return events_.emplace_back(own(event, driver().destroy_event, owned_pool));
}

}  // namespace frit::devices::xpu
