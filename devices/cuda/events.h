#pragma once

#include <array>

#include "devices/backend.h"
#include "devices/cuda/context.h"

namespace frit::devices::cuda {

class StreamEvents final : public LaneEvents {
 public:
  explicit StreamEvents(const Queue& queue) : queue_(queue) {
    const ContextScope scope = queue.enter();
    for (auto& of_lane : events_) {
      for (Owned<CUevent>& event : of_lane) event = queue.create_event();
    }
  }

  void record(Lane lane, int event) override {
    const ContextScope scope = queue_.enter();
    driver().record_event(events_[lane][event].get(), queue_.stream(lane));
  }

  void wait(Lane waiter, Lane lane, int event) override {
    const ContextScope scope = queue_.enter();
    driver().hold_stream(queue_.stream(waiter), events_[lane][event].get(), CU_EVENT_WAIT_DEFAULT);
  }

 private:
  const Queue& queue_;
  std::array<std::array<Owned<CUevent>, events_per_lane>, max_lanes> events_;
};

class StreamMilestone final : public Milestone {
 public:
  StreamMilestone(const Queue& queue, Lane lane) : queue_(queue) {
    const ContextScope scope = queue.enter();
    event_ = queue.create_event();
    driver().record_event(event_.get(), queue.stream(lane));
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
