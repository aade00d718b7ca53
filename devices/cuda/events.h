#pragma once

#include <array>

#include "devices/backend.h"
#include "devices/cuda/context.h"

namespace frit::devices::cuda {

class StreamEvents final : public RailEvents {
 public:
  explicit StreamEvents(const Queue& queue) : queue_(queue) {
    const ContextScope scope = queue.enter();
    for (auto& of_rail : events_) {
      for (Owned<CUevent>& event : of_rail) event = queue.create_event();
    }
  }

  void record(Rail rail, int event) override {
    const ContextScope scope = queue_.enter();
    driver().record_event(events_[rail][event].get(), queue_.stream(rail));
  }

  void wait(Rail waiter, Rail rail, int event) override {
    const ContextScope scope = queue_.enter();
    driver().hold_stream(queue_.stream(waiter), events_[rail][event].get(), CU_EVENT_WAIT_DEFAULT);
  }

 private:
  const Queue& queue_;
  std::array<std::array<Owned<CUevent>, events_per_rail>, max_rails> events_;
};

class StreamMilestone final : public Milestone {
 public:
  StreamMilestone(const Queue& queue, Rail rail) : queue_(queue) {
    const ContextScope scope = queue.enter();
    event_ = queue.create_event();
    driver().record_event(event_.get(), queue.stream(rail));
  }

  void wait() override {
    const ContextScope scope = queue_.enter();
    driver().wait_for_event(event_.get());
  }

 private:
  const Queue& queue_;
  Owned<CUevent> event_;
};

}  // namespace frit::devices::cuda
