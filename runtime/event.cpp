#include <frit/client.h>

#include "runtime/server.h"
#include "support/error.h"

namespace frit {

struct detail::EventState {
  /// Once the server has got to it.
  devices::Timestamp& timestamp() const {
    if (error) std::rethrow_exception(error);
    return *stamp;
  }

  FusionServer* server = nullptr;
  streams::Ticket ticket = 0;
  std::atomic<bool> is_reached = false;  ///< The two below are set before it.
  std::unique_ptr<devices::Timestamp> stamp;
  std::exception_ptr error;
};

Event GlobalFusionClient::record_event(Stream stream) const {
  const auto state = std::make_shared<detail::EventState>();
  state->server = server_;
  const auto reach = [state](const streams::Batch& batch) {
    try {
      state->stamp = state->server->backend().stamp(state->server->rail_of(*batch.stream));
    } catch (...) {
      state->error = std::current_exception();
    }
    state->is_reached = true;
  };
  streams::DeviceQueues& queues = server_->queues();
  state->ticket = queues.submit(queues.queue_of(stream), {}, reach, streams::Purpose::mark);
  server_->dispatcher().call_in_promises();
  server_->dispatcher().start(state->ticket);
  return Event(state);
}

Device Event::device() const { return state_->server->device(); }

bool Event::is_done() const {
  streams::Dispatcher::require_unforked();
  return state_->is_reached && state_->timestamp().has_passed();
}

void Event::wait() const {
  state_->server->dispatcher().require_may_wait();
  state_->server->dispatcher().wait(state_->ticket);
  devices::Timestamp& timestamp = state_->timestamp();
  wait_as_host_likes([&](Deadline deadline) { return timestamp.wait_until(deadline); },
                     Interruption::allowed);
}

double Event::seconds_since(const Event& start) const {
  if (start.device() != device()) {
    fail("seconds_since: an event of {} has no time since one of {}", to_string(device()),
         to_string(start.device()));
  }
  start.wait();
  wait();
  return state_->timestamp().seconds_since(start.state_->timestamp());
}

}  // namespace frit
