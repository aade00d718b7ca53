#include "devices/lanes.h"

#include <algorithm>
#include <functional>

namespace frit::devices {
namespace {

int event_at(std::int64_t position) { return static_cast<int>(position % events_per_lane); }

}  // namespace

void Lanes::join(Lane lane) {
  const std::scoped_lock lock(mutex_);
  const Lane first = only_lane_;
  if (first == none) only_lane_ = lane;
  if (first == none || first == lane || first == several) return;
  // In this order, work that `order` did not remember was queued before the event.
  only_lane_ = several;
  unrecorded_.writer = first;
  unrecorded_.used_at[first] = unrecorded_.written_at = advance(first);
}

void Lanes::wait_for_conflicts(Lane lane, std::span<const Access> accesses) {
  const std::scoped_lock lock(mutex_);
  Positions needed{};
  const auto need = [&](Lane other, std::int64_t position) {
    needed[other] = std::max(needed[other], position);
  };
  for (const auto [block, writes] : accesses) {
    const History& history = history_of(block);
    need(history.writer, history.written_at);
    if (!writes) continue;
    for (Lane reader = 0; reader < max_lanes; ++reader) need(reader, history.used_at[reader]);
  }
  wait_for(lane, needed);
}

void Lanes::follow_all(Lane lane) {
  if (only_lane_ != several) return;
  const std::scoped_lock lock(mutex_);
  wait_for(lane, positions_);
}

void Lanes::wait_for(Lane lane, const Positions& needed) {
  for (Lane other = 0; other < max_lanes; ++other) {
    if (other == lane || needed[other] <= awaited_[lane][other]) continue;
    events_->wait(lane, other, event_at(needed[other]));
    awaited_[lane][other] = needed[other];
  }
}

void Lanes::remember(Lane lane, std::span<const Access> accesses) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t position = advance(lane);
  for (const auto [block, writes] : accesses) {
    History& history = history_of(block);
    // A write is behind every earlier use, so to wait for it is to wait for them.
    if (writes) history = {.writer = lane, .written_at = position};
    history.used_at[lane] = position;
  }
}

std::int64_t Lanes::advance(Lane lane) {
  events_->record(lane, event_at(positions_[lane] + 1));
  return ++positions_[lane];
}

Lanes::History& Lanes::history_of(const void* block) {
  return histories_.try_emplace(block, unrecorded_).first->second;
}

void Lanes::add_fresh(const void* block) {
  if (only_lane_ != several) return;
  const std::scoped_lock lock(mutex_);
  histories_[block] = {};
}

Lanes::Positions Lanes::positions() const {
  const std::scoped_lock lock(mutex_);
  return positions_;
}

void Lanes::forget(const void* block, const Positions& finished) {
  const std::scoped_lock lock(mutex_);
  const auto found = histories_.find(block);
  if (found != histories_.end() && std::ranges::equal(found->second.used_at, finished, std::less_equal())) {
    histories_.erase(found);
  }
}

}  // namespace frit::devices
