#pragma once

#include <array>

#include "devices/backend.h"
#include "devices/cuda/context.h"

namespace frit::devices::cuda {

/// Returns whether a stream or an event was done by then. It spins, as the driver's own waits do.
template <class Handle>
bool spin_until(Deadline deadline, const LibraryFunction<CUresult(Handle)>& query, Handle handle) {
  do {
    const CUresult status = query.attempt(handle);
    if (status != CUDA_ERROR_NOT_READY) {
      check_status(status, query.symbol());
      return true;
    }
  } while (!has_passed(deadline));
  return false;
}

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

/// Only one that is made with `CU_EVENT_DEFAULT` has a time, which makes it slower to pass.
class StreamMilestone final : public Timestamp {
 public:
  StreamMilestone(const Queue& queue, Rail rail, CUevent_flags flags) : queue_(queue) {
    const ContextScope scope = queue.enter();
    event_ = queue.create_event(flags);
    driver().record_event(event_.get(), queue.stream(rail));
  }

  bool wait_until(Deadline deadline) override {
    const ContextScope scope = queue_.enter();
    if (deadline != never) return spin_until(deadline, driver().query_event, event_.get());
    driver().wait_for_event(event_.get());
    return true;
  }

  double seconds_since(const Timestamp& start) const override {
    const ContextScope scope = queue_.enter();
    float milliseconds = 0;
    driver().time_events(&milliseconds, static_cast<const StreamMilestone&>(start).event_.get(),
                         event_.get());
    return milliseconds / 1e3;
  }

 private:
  const Queue& queue_;
  Owned<CUevent> event_;
};

}  // namespace frit::devices::cuda
