#pragma once

#include <span>
#include <vector>

#include "devices/launch.h"
#include "support/deadline.h"

namespace frit::devices {

/// A sequence of launches that the device takes as one piece, on one rail. `Backend::begin_graph` makes an
/// empty one, which then gets its launches, is ended and is instantiated.
///
/// Only `replay` runs anything, so after another member has thrown, the launches can still be made directly.
/// A graph may be destroyed in any state, on any thread, and that does not disturb replays that are queued.
class Graph {
 public:
  virtual ~Graph() = default;

  virtual void add(const Launch& launch) = 0;
  virtual void end() = 0;
  virtual void instantiate() = 0;

  /// Takes the arguments of the next replay: the same executables as at capture, with any sizes, addresses
  /// and scalars. Earlier replays may still be queued, and keep theirs.
  virtual void update(std::span<const Launch> launches) = 0;
  virtual void replay() = 0;
  /// As `Backend::run_until`. The launches that are left have to be made directly.
  virtual std::size_t replay_until(Deadline /*pause*/) {
    replay();
    return 0;
  }

  /// The driver's objects, in the order in which they run.
  virtual std::vector<void*> native_graphs() const = 0;
};

}  // namespace frit::devices
