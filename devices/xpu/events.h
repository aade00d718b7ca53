#pragma once

#include <deque>
#include <vector>

#include "devices/rails.h"
#include "devices/xpu/queue.h"

namespace frit::devices::xpu {

/// A Level Zero event cannot be signalled again while anything may still wait for it, and signalling one
/// costs a submission. So nothing is recorded: a wait takes a free event, and covers all that the other rail
/// has been given by then. `Rails` makes one call at a time.
class QueueEvents final : public RailEvents {
 public:
  QueueEvents(const Context& context, std::deque<Queue>& queues) : context_(context), queues_(queues) {}

  void record(Rail /*rail*/, int /*event*/) override {}
  void wait(Rail waiter, Rail rail, int event) override;

 private:
  Shared<ze_event_handle_t> take_event();

  const Context& context_;
  std::deque<Queue>& queues_;
  std::vector<Shared<ze_event_handle_t>> events_;
};

}  // namespace frit::devices::xpu
