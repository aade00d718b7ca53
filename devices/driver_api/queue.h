#pragma once

#include <array>

#include "devices/driver_api/context.h"
#include "devices/rails.h"

namespace frit::devices::driver_api {

template <class Driver>
using OwnedStream = Owned<Driver, typename Driver::Stream>;
template <class Driver>
using OwnedEvent = Owned<Driver, typename Driver::Event>;
template <class Driver>
using OwnedGraph = Owned<Driver, typename Driver::Graph>;

/// A context, and a stream for each rail. They do not synchronise with the default one.
template <class Driver>
class Queue {
  using Stream = typename Driver::Stream;

 public:
  explicit Queue(int device) : context_(device) {
    const auto scope = enter();
    for (Rail rail = 0; rail < max_rails; ++rail) {
      owned_streams_[rail] = create_stream();
      streams_[rail] = owned_streams_[rail].get();
    }
  }

  Stream stream(Rail rail) const { return streams_[rail]; }
  int device() const { return context_.device(); }
  typename Driver::Context context() const { return context_.get(); }
  [[nodiscard]] ContextScope<Driver> enter() const { return ContextScope<Driver>(context()); }

  // These need the context to be current.

  OwnedStream<Driver> create_stream() const {
    Stream stream = nullptr;
    driver<Driver>().create_stream(&stream, Driver::non_blocking_stream);
    return own(stream, driver<Driver>().destroy_stream);
  }

  OwnedEvent<Driver> create_event(unsigned flags = Driver::untimed_event) const {
    typename Driver::Event event = nullptr;
    driver<Driver>().create_event(&event, flags);
    return own(event, driver<Driver>().destroy_event);
  }

  void wait_for_all() const {
    for (Stream stream : streams_) driver<Driver>().wait_for_stream(stream);
  }

  /// Owns an object that the driver keeps alive for queued work.
  template <class Handle>
  Owned<Driver, Handle> own(Handle handle, const Destructor<Driver, Handle>& destroy) const {
    return {handle, {.destroy = &destroy, .context = context()}};
  }

  /// The deleter for an object that must outlive queued work: it waits first.
  template <class Handle>
  Destroy<Driver, Handle> destroy_past_work(const Destructor<Driver, Handle>& destroy) const {
    return {.destroy = &destroy, .context = context(), .users = streams_};
  }

 private:
  PrimaryContext<Driver> context_;
  std::array<OwnedStream<Driver>, max_rails> owned_streams_;
  std::array<Stream, max_rails> streams_{};
};

}  // namespace frit::devices::driver_api
