#pragma once

#include <deque>
#include <vector>

#include "devices/lanes.h"
#include "devices/xpu/queue.h"

namespace frit::devices::xpu {

/// A Level Zero event cannot be signalled again while anything may still wait for it, and signalling one
/// costs a submission. So nothing is recorded: a wait takes a free event, and covers all that the other lane
/// has been given by then. `Lanes` makes one call at a time.
class QueueEvents final : public LaneEvents {
 public:
  QueueEvents(const Context& context, std::deque<Queue>& queues) : context_(context), queues_(queues) {}

  void record(Lane /*lane*/, int /*event*/) override {}
  void wait(Lane waiter, Lane lane, int event) override;

 private:
  Shared<ze_event_handle_t> take_event();

  const Context& context_;
  std::deque<Queue>& queues_;
  std::vector<Shared<ze_event_handle_t>> events_;
};

}  // namespace frit::devices::xpu
