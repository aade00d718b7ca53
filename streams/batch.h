#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <frit/client.h>

#include "ir/window.h"
#include "streams/storage.h"
#include "support/ranges.h"

namespace frit::streams {

/// Tells streams apart. A thread's stream gets a new one, even where it reuses the queues of a dead thread.
struct StreamIdentity {
  int number = 0;
  std::string name;
};

enum class BatchKind : std::uint8_t {
  ordinary,
  iteration,  ///< Its stream marks iterations, and the policy wants each as one graph.
  taped,      ///< Part of an explicit capture.
};

/// What a batch's completion is for.
enum class Purpose : std::uint8_t {
  work,    ///< A custom op, a replay, a move or a collective; or there is none.
  mark,    ///< It notes how far its stream has got.
  future,  ///< It hands over a value, which the device must have computed.
  wait,    ///< The same, or a sync, for a caller that waits.
  call,    ///< A caller waits, and needs nothing from the device.
};

/// A batch's place in the order in which a device's batches closed.
using Ticket = std::uint64_t;

/// The storages in a window's slots.
using Slots = std::span<Storage* const>;

/// A closed window with the storages in its slots: the server's unit of work.
struct Batch {
  ir::Window window;
  std::vector<Storage*> storages;
  std::vector<std::uint8_t> is_written;  ///< For each slot: whether an op or the completion may change it.
  ExecutionMode mode = ExecutionMode::fused;
  BatchKind kind = BatchKind::ordinary;
  bool has_pinned_slot = false;
  std::shared_ptr<const StreamIdentity> stream;

  int slot_of(const Storage* storage) const {
    return static_cast<int>(std::ranges::find(storages, storage) - storages.begin());
  }

  /// The profiler range from one op on. Ops before the first are in none.
  struct RangeStart {
    int op;
    std::shared_ptr<const Range> range;
  };
  std::vector<RangeStart> ranges;

  const Range* range_of(int op) const {
    const auto next = std::ranges::upper_bound(ranges, op, {}, &RangeStart::op);
    return next == ranges.begin() ? nullptr : std::prev(next)->range.get();
  }

  /// Code of the host's that gives the same results as some of the ops.
  struct Alternative {
    int begin;
    int end;
    std::vector<Use> uses;
    std::function<void(const Batch&)> code;  ///< The completion of a batch with those uses.
  };
  std::vector<Alternative> alternatives;  ///< In the order of their ops.

  /// Runs on the server after the ops, while the storages are still held. It must not throw.
  std::function<void(const Batch&)> completion;
  /// What the completion touches. One that has a stream and touches nothing follows all of that stream's
  /// work.
  std::vector<Use> uses;
  Purpose purpose = Purpose::work;
  std::shared_ptr<const Range> completion_range;

  bool awaits_device() const { return purpose == Purpose::future || purpose == Purpose::wait; }
  bool has_waiter() const { return purpose == Purpose::wait || purpose == Purpose::call; }
};

/// Whether a batch only hands values to the host, and so need follow nothing but what it conflicts with.
inline bool is_look(const Batch& batch) {
  return batch.awaits_device() && batch.window.ops.empty() && !batch.uses.empty();
}

/// Whether a batch has to follow all of its stream's work, as a sync does.
inline bool is_fence(const Batch& batch) { return batch.completion && batch.stream && batch.uses.empty(); }

}  // namespace frit::streams
