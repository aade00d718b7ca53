#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>

// A lane is one of a device's in-order queues, and each stream's work goes to one lane. The host queues work
// in an order that is right for the program, so all that is left is to keep two lanes from overtaking each
// other on a block of memory. History belongs to a block's address and not to the tensor in it, which makes
// reuse of a pooled block one more write after a read.
//
// Until a second lane is used, nothing is recorded. From then on, a block with no history counts as written
// by all that the first lane had queued at that moment.

namespace frit::devices {

using Lane = int;
inline constexpr int max_lanes = 8;

/// Each lane has this many events, and uses them in turn. Waiting for one that has been recorded again only
/// waits for more than is needed.
inline constexpr int events_per_lane = 32;

/// A device's way to order its lanes. Neither call blocks the host.
class LaneEvents {
 public:
  virtual ~LaneEvents() = default;

  /// Makes the lane's event stand for all that is queued on the lane.
  virtual void record(Lane lane, int event) = 0;
  /// Holds back what `waiter` is given from now on, until what the event stands for now is done.
  virtual void wait(Lane waiter, Lane lane, int event) = 0;
};

struct Access {
  const void* block;  ///< Where the allocation starts.
  bool writes;
};

/// Orders the lanes of one device where their work conflicts. Thread-safe.
class Lanes {
 public:
  /// One lane, which needs no events.
  Lanes() = default;
  /// `max_lanes` lanes.
  explicit Lanes(LaneEvents& events) : events_(&events), only_lane_(none) {}

  /// The lane of the stream with that number. Ask before allocating for it.
  Lane of_stream(int number) {
    if (events_ == nullptr) return 0;
    const Lane lane = place_of_stream(number);
    if (only_lane_ != lane && only_lane_ != several) join(lane);
    return lane;
  }

  /// The same on a device with `max_lanes` lanes, without bringing the lane into use.
  static Lane place_of_stream(int number) { return number % max_lanes; }

  /// Calls `work`, which queues on `lane`, behind the other lanes' work that conflicts with `accesses()`. The
  /// caller holds the blocks until this returns.
  template <class Accesses, class Work>
  void order(Lane lane, const Accesses& accesses, const Work& work) {
    if (only_lane_ == several) wait_for_conflicts(lane, accesses());
    // This asks again, since another thread may bring in the second lane meanwhile.
    const auto finish = [&] {
      if (only_lane_ == several) remember(lane, accesses());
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
  void wait_for_writer(Lane lane, const void* block) {
    if (only_lane_ == several) wait_for_conflicts(lane, std::array{Access{block, false}});
  }

  /// Puts the lane's next work behind all that the other lanes have been given.
  void follow_all(Lane lane);

  /// Says that no queued work uses a block, which spares it a wait for the first lane.
  void add_fresh(const void* block);

  /// How far each lane has got: a count of calls to `order`.
  using Positions = std::array<std::int64_t, max_lanes>;
  Positions positions() const;

  /// Drops a block's history, if it ends within `finished`.
  void forget(const void* block, const Positions& finished);

 private:
  static constexpr Lane none = -1;
  static constexpr Lane several = -2;

  struct History {
    Lane writer = 0;
    std::int64_t written_at = 0;
    Positions used_at{};  ///< By the last write and the reads since.
  };

  void join(Lane lane);
  void wait_for_conflicts(Lane lane, std::span<const Access> accesses);
  void wait_for(Lane lane, const Positions& needed);
  void remember(Lane lane, std::span<const Access> accesses);
  std::int64_t advance(Lane lane);
  History& history_of(const void* block);

  LaneEvents* events_ = nullptr;
  std::atomic<Lane> only_lane_ = 0;

  mutable std::mutex mutex_;
  Positions positions_{};
  std::array<Positions, max_lanes> awaited_{};  ///< For each lane: how much of the others it is behind.
  History unrecorded_;
  std::unordered_map<const void*, History> histories_;
};

}  // namespace frit::devices
