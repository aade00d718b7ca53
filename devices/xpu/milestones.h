#pragma once

#include <algorithm>
#include <cstdint>

#include "devices/milestone.h"
#include "devices/xpu/queue.h"

namespace frit::devices::xpu {

/// At least a nanosecond, since a driver need not make progress in a wait of none.
inline std::chrono::nanoseconds time_until(Deadline deadline) {
  return std::max<std::chrono::nanoseconds>(deadline - Deadline::clock::now(), std::chrono::nanoseconds(1));
}

class ListMilestone final : public Milestone {
 public:
  explicit ListMilestone(Queue& queue)
      : list_(queue.submit_once([](CommandList& list) { list.record_signal(nullptr); })) {}

  bool wait_until(Deadline deadline) override { return list_->has_finished(time_until(deadline)); }

 private:
  Queue::List list_;
};

class ListTimestamp final : public Timestamp {
 public:
  ListTimestamp(Queue& queue, const Hardware& hardware)
      : hardware_(hardware),
        list_(queue.submit_once([&](CommandList& list) { ticks_ = list.record_timestamp(); })) {}

  bool wait_until(Deadline deadline) override { return list_->has_finished(time_until(deadline)); }

  // The counter wraps, so the difference is taken in as many bits as it has.
  double seconds_since(const Timestamp& start) const override {
    const int unused_bits = 64 - hardware_.timer_bits;
    const std::uint64_t difference = *ticks_ - *static_cast<const ListTimestamp&>(start).ticks_;
    return static_cast<double>(static_cast<std::int64_t>(difference << unused_bits) >> unused_bits) *
           hardware_.tick_seconds;
  }

 private:
  const Hardware& hardware_;
  const std::uint64_t* ticks_ = nullptr;
  Queue::List list_;
};

}  // namespace frit::devices::xpu
