#pragma once

#include <cstddef>
#include <span>

#include <frit/collectives.h>
#include <frit/dtype.h>
#include <frit/export.h>

namespace frit {

/// The host's own way to move host memory between the ranks of a group, for
/// `CollectiveGroup::over_transport`. Four functions are enough, and the collectives may be replaced with
/// better ones.
///
/// Frit calls it on threads of its own: one at a time for the collectives, and one more for each rank that
/// this one sends tensors to or receives them from. A call returns when its memory is free to use, and throws
/// if it fails.
class FRIT_API Transport {
 public:
  static constexpr int collective_tag = 0;
  static constexpr int message_tag = 1;

  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Messages with one sender, receiver and tag keep their order. None is empty or to the rank itself, and
  /// both sides give the same length. `send` may wait for its `receive`.
  virtual void send(int to, int tag, std::span<const std::byte> bytes) = 0;
  virtual void receive(int from, int tag, std::span<std::byte> bytes) = 0;

  /// The group has failed. Calls that still wait, perhaps past their timeout, may be made to throw.
  virtual void abandon() noexcept {}

  // `whole`, `input` and `output` have an equal part for each rank. The reduction is never `mean`. The
  // defaults add in order of rank.

  virtual void all_reduce(std::span<std::byte> bytes, DType dtype, Reduction reduction);
  virtual void broadcast(std::span<std::byte> bytes, int root);
  virtual void all_gather(std::span<const std::byte> part, std::span<std::byte> whole);
  virtual void reduce_scatter(std::span<const std::byte> whole, std::span<std::byte> part, DType dtype,
                              Reduction reduction);
  virtual void all_to_all(std::span<const std::byte> input, std::span<std::byte> output);
};

}  // namespace frit
