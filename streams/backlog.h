#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "streams/footprint.h"
#include "support/deadline.h"

// How a value arrives later without stalling the device. A completion may lend its storages to another
// thread, which copies or reduces them while the server goes on. A batch that conflicts with a loan is parked
// when its turn comes, and so is one that conflicts with a parked batch. All others pass.
//
// A window is a coarse unit: beside an op that needs a collective's result, it may hold one whose result
// another rank needs before it can join that collective. So when a completion stays parked although nothing
// that it really depends on is lent, its ops are taken out of their windows and run ahead.

namespace frit::streams {

struct Work {
  Ticket ticket = 0;
  std::unique_ptr<Batch> batch;
  bool is_excerpt = false;  ///< Whether the storages belong to a batch that is still parked.
};

/// One device's loans and parked batches. The dispatcher's mutex guards it.
class Backlog {
 public:
  bool empty() const { return parked_.empty() && loans_.empty(); }

  /// For a batch that is newer than all in here.
  bool blocks(const Batch& batch) const;
  void park(Work work);

  /// Lends the uses of a batch whose completion is running.
  void lend(Ticket ticket, const Batch& batch);
  std::span<const Use> uses_of_loan(Ticket ticket) const { return loans_.at(ticket).uses; }
  void end_loan(Ticket ticket);

  /// Something that can run now. It must run before anything else does.
  std::optional<Work> take_ready();
  /// When `take_ready` may find something, if nothing happens until then.
  std::optional<Deadline> next_look() const { return is_changed_ ? Deadline() : excerpt_due_; }

  bool has_completion(Ticket ticket) const;
  bool has_any_up_to(Ticket ticket) const;

  /// A measure of the memory that waits in here.
  std::int64_t load() const { return lent_load_ + (std::ssize(parked_) * load_of_a_batch); }
  static constexpr std::int64_t load_of_a_batch = 32;

 private:
  struct Lent {
    std::vector<Use> uses;
    int stream = 0;
    std::int64_t load = 0;
  };

  bool has_loan_before(Ticket ticket, int stream) const;
  void note_change();
  std::optional<Work> take_unblocked();
  std::optional<Work> take_excerpt();
  std::optional<Ticket> find_needlessly_parked() const;

  std::map<Ticket, std::unique_ptr<Batch>> parked_;
  std::map<Ticket, Lent> loans_;
  Footprint of_loans_;
  Footprint of_all_;
  std::int64_t lent_load_ = 0;
  bool is_changed_ = false;  ///< Whether a parked batch may have become free.
  std::optional<Deadline> excerpt_due_;
};

}  // namespace frit::streams
