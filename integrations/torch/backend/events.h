#pragma once

#include <memory>
#include <set>

#include <c10/core/Stream.h>
#include <frit/event.h>

// Frit orders the streams by the tensors that they share, so a stream that waits for an event is never held
// up. It only does not count as done until the event is.

namespace torch_frit {

class Event {
 public:
  using Marks = std::set<std::shared_ptr<const frit::Event>>;

  /// Starts what the stream has queued. In a capture, it marks nothing.
  explicit Event(c10::Stream stream);

  void precede(c10::Stream waiter) const;

  bool is_done() const;
  void wait() const;
  double seconds_since(const Event& start) const;

 private:
  std::shared_ptr<const frit::Event> own_;
  Marks marks_;  ///< Its own, and those that its stream waits for.
};

/// Starts the stream's work, and does not wait.
bool is_idle(c10::Stream stream);

// Each of these throws the first failure of a stream: that one, or the current one.

void wait_for(c10::Stream stream);
/// For the work of all streams.
void wait_for(c10::Device device);

}  // namespace torch_frit
