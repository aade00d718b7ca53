#include "devices/rails.h"

#include <algorithm>
#include <functional>

namespace frit::devices {
namespace {

int event_at(std::int64_t position) { return static_cast<int>(position % events_per_rail); }

}  // namespace

void Rails::join(Rail rail) {
  const std::scoped_lock lock(mutex_);
  const Rail first = only_rail_;
  if (first == none) only_rail_ = rail;
  if (first == none || first == rail || first == several) return;
  // In this order, work that `order` did not remember was queued before the event.
  only_rail_ = several;
  unrecorded_.writer = first;
  unrecorded_.used_at[first] = unrecorded_.written_at = advance(first);
}

void Rails::wait_for_conflicts(Rail rail, std::span<const BlockUse> accesses) {
  const std::scoped_lock lock(mutex_);
  Positions needed{};
  const auto need = [&](Rail other, std::int64_t position) {
    needed[other] = std::max(needed[other], position);
  };
  for (const auto [block, writes] : accesses) {
    const History& history = history_of(block);
    need(history.writer, history.written_at);
    if (!writes) continue;
    for (Rail reader = 0; reader < max_rails; ++reader) need(reader, history.used_at[reader]);
  }
  wait_for(rail, needed);
}

void Rails::follow_all(Rail rail) {
  if (only_rail_ != several) return;
  const std::scoped_lock lock(mutex_);
  wait_for(rail, positions_);
}

void Rails::wait_for(Rail rail, const Positions& needed) {
  for (Rail other = 0; other < max_rails; ++other) {
    if (other == rail || needed[other] <= awaited_[rail][other]) continue;
    events_->wait(rail, other, event_at(needed[other]));
    awaited_[rail][other] = needed[other];
  }
}

void Rails::remember(Rail rail, std::span<const BlockUse> accesses) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t position = advance(rail);
  for (const auto [block, writes] : accesses) {
    History& history = history_of(block);
    // A write is behind every earlier use, so to wait for it is to wait for them.
    if (writes) history = {.writer = rail, .written_at = position};
    history.used_at[rail] = position;
  }
}

std::int64_t Rails::advance(Rail rail) {
  events_->record(rail, event_at(positions_[rail] + 1));
  return ++positions_[rail];
}

Rails::History& Rails::history_of(const void* block) {
  return histories_.try_emplace(block, unrecorded_).first->second;
}

void Rails::add_fresh(const void* block) {
  if (only_rail_ != several) return;
  const std::scoped_lock lock(mutex_);
  histories_[block] = {};
}

Rails::Positions Rails::positions() const {
  const std::scoped_lock lock(mutex_);
  return positions_;
}

void Rails::forget(const void* block, const Positions& finished) {
  const std::scoped_lock lock(mutex_);
  const auto found = histories_.find(block);
  if (found != histories_.end() && std::ranges::equal(found->second.used_at, finished, std::less_equal())) {
    histories_.erase(found);
  }
}

}  // namespace frit::devices
