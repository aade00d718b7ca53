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
  explicit Event(c10::Stream stream, bool is_timed = false);

  void precede(c10::Stream waiter) const;

  /// One that is timed waits. Torch asks before it takes a time, and refuses one that is not done.
  bool is_done() const;
  void wait() const;
  double seconds_since(const Event& start) const;

 private:
  std::shared_ptr<const frit::Event> own_;
  bool is_timed_;
  Marks marks_;  ///< Its own, and those that its stream waits for.
};

/// Starts the stream's work, and does not wait.
bool is_idle(c10::Stream stream);

/// Throws its first failure.
void wait_for(c10::Stream stream);
/// For the work of all streams. Throws the first failure of the current one, or of one that no thread owns.
void wait_for(c10::Device device);

}  // namespace torch_frit
