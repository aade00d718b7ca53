#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>

// A rail is one of a device's in-order queues, and each stream's work goes to one rail. The host queues work
// in an order that is right for the program, so all that is left is to keep two rails from overtaking each
// other on a block of memory. History belongs to a block's address and not to the tensor in it, which makes
// reuse of a pooled block one more write after a read.
//
// Until a second rail is used, nothing is recorded. From then on, a block with no history counts as written
// by all that the first rail had queued at that moment.

namespace frit::devices {

using Rail = int;
inline constexpr int max_rails = 8;

/// Some of a rail's work, as `Progress` numbers it.
struct Stretch {
  std::uint64_t number : 56 = 0;  ///< 0 for none.
  std::uint64_t rail : 8 = 0;
};

/// Each rail has this many events, and uses them in turn. Waiting for one that has been recorded again only
/// waits for more than is needed.
inline constexpr int events_per_rail = 32;

/// A device's way to order its rails. Neither call blocks the host.
class RailEvents {
 public:
  virtual ~RailEvents() = default;

  /// Makes the rail's event stand for all that is queued on the rail.
  virtual void record(Rail rail, int event) = 0;
  /// Holds back what `waiter` is given from now on, until what the event stands for now is done.
  virtual void wait(Rail waiter, Rail rail, int event) = 0;
};

struct BlockUse {
  const void* block;  ///< Where the allocation starts.
  bool writes;
};

/// Orders the rails of one device where their work conflicts. Thread-safe.
class Rails {
 public:
  /// One rail, which needs no events.
  Rails() = default;
  /// `max_rails` rails.
  explicit Rails(RailEvents& events) : events_(&events), only_rail_(none) {}

  /// The rail of the stream with that number. Ask before allocating for it.
  Rail of_stream(int number) {
    if (events_ == nullptr) return 0;
    const Rail rail = place_of_stream(number);
    if (only_rail_ != rail && only_rail_ != several) join(rail);
    return rail;
  }

  /// The same on a device with `max_rails` rails, without bringing the rail into use.
  static Rail place_of_stream(int number) { return number % max_rails; }

  /// Calls `work`, which queues on `rail`, behind the other rails' work that conflicts with `accesses()`. The
  /// caller holds the blocks until this returns.
  template <class Accesses, class Work>
  void order(Rail rail, const Accesses& accesses, const Work& work) {
    if (only_rail_ == several) wait_for_conflicts(rail, accesses());
    // This asks again, since another thread may bring in the second rail meanwhile.
    const auto finish = [&] {
      if (only_rail_ == several) remember(rail, accesses());
    };
    try {
      work();
    } catch (...) {
      finish();
      throw;
    }
    finish();
  }

  /// The same for a read that is over before the host goes on, and so leaves nothing to wait for.
  void wait_for_writer(Rail rail, const void* block) {
    if (only_rail_ == several) wait_for_conflicts(rail, std::array{BlockUse{block, false}});
  }

  /// Puts the rail's next work behind all that the other rails have been given.
  void follow_all(Rail rail);

  /// Says that no queued work uses a block, which spares it a wait for the first rail.
  void add_fresh(const void* block);

  /// How far each rail has got: a count of calls to `order`.
  using Positions = std::array<std::int64_t, max_rails>;
  Positions positions() const;

  /// Drops a block's history, if it ends within `finished`.
  void forget(const void* block, const Positions& finished);

 private:
  static constexpr Rail none = -1;
  static constexpr Rail several = -2;

  struct History {
    Rail writer = 0;
    std::int64_t written_at = 0;
    Positions used_at{};  ///< By the last write and the reads since.
  };

  void join(Rail rail);
  void wait_for_conflicts(Rail rail, std::span<const BlockUse> accesses);
  void wait_for(Rail rail, const Positions& needed);
  void remember(Rail rail, std::span<const BlockUse> accesses);
  std::int64_t advance(Rail rail);
  History& history_of(const void* block);

  RailEvents* events_ = nullptr;
  std::atomic<Rail> only_rail_ = 0;

  mutable std::mutex mutex_;
  Positions positions_{};
  std::array<Positions, max_rails> awaited_{};  ///< For each rail: how much of the others it is behind.
  History unrecorded_;
  std::unordered_map<const void*, History> histories_;
};

}  // namespace frit::devices
