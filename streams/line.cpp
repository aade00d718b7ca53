#include "streams/line.h"

#include <algorithm>

#include "streams/footprint.h"

namespace frit::streams {
namespace {

constexpr int max_ahead_in_stream = 4;
/// Short-lived threads each bring a new stream.
constexpr int max_ahead = 64;

/// Without the temporaries that no other batch knows, which are most of a window's slots.
auto shared_uses_of(const Batch& batch) {
  const auto is_shared = [&batch](int slot) {
    return !batch.window.slots[slot].is_temporary() || batch.storages[slot]->uses >= Storage::one_batch;
  };
  return std::views::iota(0, batch.window.slot_count()) | std::views::filter(is_shared) |
         std::views::transform([&batch](int slot) { return use_of(batch, slot); });
}

}  // namespace

Ticket Line::push(std::unique_ptr<Batch>& batch, const std::function<void()>& seal) {
  Place& place = places_.emplace_back();
  seal();
  place = {.ticket = ++newest_,
           .stream = batch->stream ? batch->stream->number : 0,
           .is_visible = batch->has_pinned_slot || (batch->completion && !batch->has_waiter()),
           .is_look = is_look(*batch),
           .waiting_since = ++clock_};
  place.batch = std::move(batch);
  return newest_;
}

Line::Place& Line::next() {
  Place* chosen = &places_.front();
  for (Place& place : places_) {
    if (place.waiting_since < chosen->waiting_since && may_pass(place)) chosen = &place;
  }
  return *chosen;
}

bool Line::may_pass(Place& place) {
  // A call that names no stream comes after all the work that has been started.
  if (place.stream == 0) return !place.batch->has_waiter();
  if (!place.is_look && std::ranges::find(places_, place.stream, &Place::stream)->ticket != place.ticket)
    return false;
  if (!place.conflicts) place.conflicts = find_conflicts(place);
  return std::ranges::none_of(*place.conflicts, [&](Ticket ticket) { return contains(ticket); });
}

std::vector<Ticket> Line::find_conflicts(const Place& place) const {
  Footprint own;
  own.add(shared_uses_of(*place.batch));
  std::vector<Ticket> conflicts;
  for (auto earlier = places_.begin(); earlier->ticket != place.ticket; ++earlier) {
    const Batch& other = *earlier->batch;
    // After a sync, the host may look at its own memory, and at what its own code did.
    const bool may_be_looked_at =
        other.has_pinned_slot || (other.completion && other.purpose == Purpose::work);
    if ((is_fence(*place.batch) && may_be_looked_at) || own.conflicts_with(shared_uses_of(other))) {
      conflicts.push_back(earlier->ticket);
    }
  }
  return conflicts;
}

void Line::end_turn(Ticket ticket) {
  const int stream = find(ticket)->stream;
  ++clock_;
  for (Place& place : places_) {
    if (place.is_look ? place.ticket == ticket : place.stream == stream) place.waiting_since = clock_;
  }
}

std::unique_ptr<Batch> Line::remove(Ticket ticket) {
  const auto place = places_.begin() + (find(ticket) - places_.cbegin());
  std::unique_ptr<Batch> batch = std::move(place->batch);
  places_.erase(place);
  return batch;
}

bool Line::is_crowded_before(Ticket ticket) const {
  const auto place = find(ticket);
  if (place == places_.end()) return false;
  const auto earlier = std::ranges::subrange(places_.begin(), place);
  return std::ssize(earlier) >= max_ahead ||
         std::ranges::count(earlier, place->stream, &Place::stream) >= max_ahead_in_stream;
}

std::vector<Line::Place>::const_iterator Line::find(Ticket ticket) const {
  const auto place = std::ranges::lower_bound(places_, ticket, {}, &Place::ticket);
  return place != places_.end() && place->ticket == ticket ? place : places_.end();
}

}  // namespace frit::streams
