#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "streams/batch.h"

namespace frit::streams {

/// The batches of one device that have closed and not finished, and whose turn it is.
///
/// Streams take turns, round robin. A stream's own batches keep their order, but for a look, and a batch
/// waits for the earlier ones that it conflicts with. So the results are those of running all batches in the
/// order in which they closed. The dispatcher's mutex guards it.
class Line {
 public:
  struct Place {
    Ticket ticket = 0;
    std::unique_ptr<Batch> batch;
    int stream = 0;           ///< 0 if it has none.
    bool is_visible = false;  ///< Whether the host can tell that it ran, without waiting for it.
    bool is_look = false;
    bool has_begun = false;
    std::uint64_t waiting_since = 0;               ///< In turns and arrivals.
    std::optional<std::vector<Ticket>> conflicts;  ///< Found when it first needs to pass another.
  };

  bool empty() const { return places_.empty(); }
  const std::vector<Place>& places() const { return places_; }

  /// Takes `batch` once nothing can fail any more, right after `seal` has run.
  Ticket push(std::unique_ptr<Batch>& batch, const std::function<void()>& seal);

  /// Whose turn it is, until the line changes. It must not be empty.
  Place& next();
  /// Sends the batch's stream to the back.
  void end_turn(Ticket ticket);
  std::unique_ptr<Batch> remove(Ticket ticket);

  bool contains(Ticket ticket) const { return find(ticket) != places_.end(); }
  bool has_any_up_to(Ticket ticket) const { return !empty() && places_.front().ticket <= ticket; }
  Ticket newest() const { return newest_; }

  /// Whether so much waits before the batch that whoever closed it should be held back.
  bool is_crowded_before(Ticket ticket) const;

 private:
  std::vector<Place>::const_iterator find(Ticket ticket) const;
  bool may_pass(Place& place);
  std::vector<Ticket> find_conflicts(const Place& place) const;

  std::vector<Place> places_;  ///< By ticket.
  Ticket newest_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace frit::streams
