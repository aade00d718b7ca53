#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <frit/collectives.h>

#include "devices/backend.h"
#include "support/deadline.h"

namespace frit::devices {

enum class Collective : std::uint8_t {
  all_reduce,
  broadcast,
  all_gather,
  reduce_scatter,
  all_to_all,
  barrier
};

/// The device memory of one rank in one collective. For all-reduce and broadcast the two are the same.
struct Buffers {
  std::span<std::byte> input;
  std::span<std::byte> output;
};

/// One collective, or several all-reduces, on which all ranks have agreed. None is empty, and none a barrier.
struct Call {
  Collective collective = Collective::all_reduce;
  DType dtype = DType::f32;
  Reduction reduction = Reduction::sum;  ///< Never `mean`.
  int root = 0;

  struct Rank {
    Backend* backend;
    std::vector<Buffers> buffers;  ///< For each collective. The inputs may be overwritten.
  };
  std::vector<Rank> local_ranks;
};

/// The way of a message from one rank to another.
struct Route {
  int from;
  int to;

  friend auto operator<=>(const Route&, const Route&) = default;
};

/// A deadline has passed. The group adds its name and its timeout to the message.
class TimedOut : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// What carries a group's data. A process has either all of the ranks or one. One thread at a time calls it.
/// Calls block, and throw `DeviceError`. After `run` has thrown, its memory may still be in use, so that
/// must never be freed, and nor must the communicator.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual bool can_reduce(DType /*dtype*/) const { return true; }

  virtual void run(const Call& call, Deadline deadline) = 0;

  /// An all-gather of a little host memory, between processes.
  virtual std::vector<std::byte> exchange(std::span<const std::byte> own, Deadline deadline) = 0;

  /// Messages of host memory, which is never empty. Each end of a route has a thread of its own for these,
  /// beside the one that makes the other calls. They keep their memory after a throw, as `run` does.
  virtual bool can_send() const { return true; }
  virtual void send(Route route, std::span<const std::byte> bytes, Deadline deadline) = 0;
  virtual void receive(Route route, std::span<std::byte> bytes, Deadline deadline) = 0;

  /// The last call. Without `is_healthy`, it does not count on the other ranks.
  virtual void close(bool /*is_healthy*/) noexcept {}
};

}  // namespace frit::devices
