#pragma once

#include <array>

#include "devices/backend.h"
#include "devices/driver_api/queue.h"

namespace frit::devices::driver_api {

/// Returns whether a stream or an event was done by then. It spins, as the driver's own waits do.
template <class Driver, class Query, class Handle>
bool spin_until(Deadline deadline, const Query& query, Handle handle) {
  do {
    const auto status = query.attempt(handle);
    if (status != Driver::not_ready) {
      check_status(status, query.symbol());
      return true;
    }
  } while (!has_passed(deadline));
  return false;
}

template <class Driver>
class StreamEvents final : public RailEvents {
 public:
  explicit StreamEvents(const Queue<Driver>& queue) : queue_(queue) {
    const auto scope = queue.enter();
    for (auto& of_rail : events_) {
      for (OwnedEvent<Driver>& event : of_rail) event = queue.create_event();
    }
  }

  void record(Rail rail, int event) override {
    const auto scope = queue_.enter();
    driver<Driver>().record_event(events_[rail][event].get(), queue_.stream(rail));
  }

  void wait(Rail waiter, Rail rail, int event) override {
    const auto scope = queue_.enter();
    driver<Driver>().hold_stream(queue_.stream(waiter), events_[rail][event].get(), 0);
  }

 private:
  const Queue<Driver>& queue_;
  std::array<std::array<OwnedEvent<Driver>, events_per_rail>, max_rails> events_;
};

/// Only one that is made as a `timed_event` has a time, which makes it slower to pass.
template <class Driver>
class StreamMilestone final : public Timestamp {
 public:
  StreamMilestone(const Queue<Driver>& queue, Rail rail, unsigned flags) : queue_(queue) {
    const auto scope = queue.enter();
    event_ = queue.create_event(flags);
    driver<Driver>().record_event(event_.get(), queue.stream(rail));
  }

  bool wait_until(Deadline deadline) override {
    const auto scope = queue_.enter();
    if (deadline != never) return spin_until<Driver>(deadline, driver<Driver>().query_event, event_.get());
    driver<Driver>().wait_for_event(event_.get());
    return true;
  }

  double seconds_since(const Timestamp& start) const override {
    const auto scope = queue_.enter();
    float milliseconds = 0;
    driver<Driver>().time_events(&milliseconds, static_cast<const StreamMilestone&>(start).event_.get(),
                                 event_.get());
    return milliseconds / 1e3;
  }

 private:
  const Queue<Driver>& queue_;
  OwnedEvent<Driver> event_;
};

}  // namespace frit::devices::driver_api
