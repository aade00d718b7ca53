#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <frit/collectives.h>

#include "devices/backend.h"
#include "support/deadline.h"

namespace frit::devices {

enum class Collective : std::uint8_t { all_reduce, broadcast, all_gather, reduce_scatter, barrier };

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

  /// The last call. Without `is_healthy`, it does not count on the other ranks.
  virtual void close(bool /*is_healthy*/) noexcept {}
};

}  // namespace frit::devices
