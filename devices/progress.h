#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "devices/backend.h"

// How far a GPU has got, so that the host can wait for one value and not for all that was queued behind it. A
// rail's work is cut into stretches, each ended by a milestone. That is put down only when the next stretch
// begins or somebody asks, so a run of uploads costs one.

namespace frit::devices {

/// Thread-safe.
class Progress {
 public:
  explicit Progress(Backend& backend) : backend_(backend) {}

  /// The stretch that holds the work which has just been queued on the rail.
  Stretch note_work(Rail rail);

  /// Before work that the earlier work's readers should not wait for.
  void end_stretch(Rail rail);

  /// Null if the stretch is known to be over. For an old one, it may be a later one's.
  std::shared_ptr<Milestone> end_of(Stretch stretch);

 private:
  struct Line {
    std::uint64_t open = 1;
    bool has_work = false;
    std::deque<std::shared_ptr<Milestone>> ends;  ///< Of the last stretches before the open one.
  };

  void end(Rail rail);

  Backend& backend_;
  std::mutex mutex_;
  std::array<Line, max_rails> lines_;
};

}  // namespace frit::devices
