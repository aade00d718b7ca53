#include "streams/backlog.h"

#include <set>

namespace frit::streams {
namespace {

// Cutting a window costs new plans, so a loan that is about to end is waited for.
constexpr auto excerpt_delay = std::chrono::milliseconds(2);

constexpr std::int64_t bytes_per_load = 512 << 10;
constexpr std::int64_t max_load_of_a_loan = 4 * Backlog::load_of_a_batch;

/// Moves some ops out of a parked batch, into one that shares its storages.
std::unique_ptr<Batch> extract(Batch& batch, const std::vector<int>& ops, const Footprint& backlog) {
  std::vector<int> others;
  Footprint of_others;
  for (int op = 0; op < batch.window.op_count(); ++op) {
    if (std::ranges::binary_search(ops, op)) continue;
    others.push_back(op);
    of_others.add(uses_of(batch, batch.window.ops[op]));
  }
  auto excerpt = std::make_unique<Batch>(Batch{.window = batch.window.select(ops),
                                               .storages = batch.storages,
                                               .is_written = batch.is_written,
                                               .mode = batch.mode,
                                               .kind = batch.kind,
                                               .stream = batch.stream,
                                               .ranges = batch.ranges});
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    const Storage* storage = batch.storages[slot];
    const bool is_needed = of_others.users_of(storage) > 0 || backlog.users_of(storage) > 1;
    ir::Fate& fate = excerpt->window.slots[slot].fate;
    if (fate == ir::Fate::dies && is_needed) fate = ir::Fate::lives;
  }
  batch.window = batch.window.select(others);
  return excerpt;
}

}  // namespace

bool Backlog::blocks(const Batch& batch) const {
  if (of_all_.conflicts_with(uses_of(batch))) return true;
  if (!is_fence(batch)) return false;
  const int stream = batch.stream->number;
  return has_loan_before(~Ticket{0}, stream) || std::ranges::any_of(parked_, [&](const auto& each) {
           return each.second->stream->number == stream;
         });
}

void Backlog::park(Work work) {
  of_all_.add(uses_of(*work.batch));
  if (work.batch->completion && !excerpt_due_) excerpt_due_ = deadline_in(excerpt_delay);
  parked_.emplace(work.ticket, std::move(work.batch));
}

void Backlog::lend(Ticket ticket, const Batch& batch) {
  std::int64_t bytes = 0;
  for (const Use use : batch.uses) bytes += use.storage->weight();
  const std::int64_t load = std::clamp<std::int64_t>(bytes / bytes_per_load, 1, max_load_of_a_loan);
  loans_.emplace(ticket, Lent{batch.uses, batch.stream->number, load});
  of_loans_.add(batch.uses);
  of_all_.add(batch.uses);
  lent_load_ += load;
}

void Backlog::end_loan(Ticket ticket) {
  const Lent lent = std::move(loans_.extract(ticket).mapped());
  of_loans_.remove(lent.uses);
  of_all_.remove(lent.uses);
  lent_load_ -= lent.load;
  note_change();
}

void Backlog::note_change() {
  is_changed_ = !parked_.empty();
  if (parked_.empty()) {
    excerpt_due_.reset();
  } else if (!excerpt_due_) {
    excerpt_due_ = deadline_in(excerpt_delay);
  }
}

std::optional<Work> Backlog::take_ready() {
  if (std::exchange(is_changed_, false)) {
    if (std::optional<Work> work = take_unblocked()) return work;
  }
  if (!excerpt_due_ || !has_passed(*excerpt_due_)) return std::nullopt;
  std::optional<Work> excerpt = take_excerpt();
  if (!excerpt) excerpt_due_.reset();
  return excerpt;
}

std::optional<Work> Backlog::take_unblocked() {
  Footprint ahead;
  std::set<int> streams_ahead;
  for (auto& [ticket, batch] : parked_) {
    const auto uses = uses_of(*batch);
    const int stream = batch->stream->number;
    if (of_loans_.conflicts_with(uses) || ahead.conflicts_with(uses) ||
        (is_fence(*batch) && (streams_ahead.contains(stream) || has_loan_before(ticket, stream)))) {
      ahead.add(uses);
      streams_ahead.insert(stream);
      continue;
    }
    of_all_.remove(uses);
    if (streams_ahead.empty()) excerpt_due_.reset();  // The oldest moves, so the line is not stuck.
    Work work = {ticket, std::move(batch)};
    parked_.erase(work.ticket);
    note_change();
    return work;
  }
  return std::nullopt;
}

/// The first batch whose completion depends on no loan, op by op.
std::optional<Ticket> Backlog::find_needlessly_parked() const {
  Footprint late = of_loans_;
  std::set<int> late_streams;
  for (const auto& [ticket, batch] : parked_) {
    const int stream = batch->stream->number;
    const auto is_late = [&](const auto& uses) {
      if (!late.conflicts_with(uses)) return false;
      late.add(uses);
      late_streams.insert(stream);
      return true;
    };
    for (const ir::OpRecord& op : batch->window.ops) is_late(uses_of(*batch, op));
    if (!batch->completion) continue;
    const bool waits = is_fence(*batch) ? late_streams.contains(stream) || has_loan_before(ticket, stream)
                                        : is_late(batch->uses);
    if (!waits) return ticket;
  }
  return std::nullopt;
}

/// The oldest part of what that completion needs: some of a window's ops, or the completion itself.
std::optional<Work> Backlog::take_excerpt() {
  const std::optional<Ticket> goal = find_needlessly_parked();
  if (!goal) return std::nullopt;
  Batch& last = *parked_.at(*goal);
  Footprint needed;
  needed.add(last.uses);
  Ticket oldest = *goal;
  std::vector<int> oldest_ops;
  for (auto each = std::make_reverse_iterator(parked_.upper_bound(*goal)); each != parked_.rend(); ++each) {
    const Batch& batch = *each->second;
    const bool needs_all = is_fence(last) && batch.stream->number == last.stream->number;
    std::vector<int> ops;
    for (int op = batch.window.op_count() - 1; op >= 0; --op) {
      const auto uses = uses_of(batch, batch.window.ops[op]);
      if (!needs_all && !needed.conflicts_with(uses)) continue;
      needed.add(uses);
      ops.push_back(op);
    }
    if (ops.empty()) continue;
    oldest = each->first;
    oldest_ops.assign(ops.rbegin(), ops.rend());
  }
  Work work = {oldest, extract(*parked_.at(oldest), oldest_ops, of_all_), true};
  if (oldest == *goal) {
    work.batch->completion = std::exchange(last.completion, nullptr);
    work.batch->uses = std::exchange(last.uses, {});
    work.batch->completion_range = last.completion_range;
  }
  return work;
}

bool Backlog::has_loan_before(Ticket ticket, int stream) const {
  return std::any_of(loans_.begin(), loans_.lower_bound(ticket),
                     [&](const auto& each) { return each.second.stream == stream; });
}

bool Backlog::has_completion(Ticket ticket) const {
  const auto found = parked_.find(ticket);
  return found != parked_.end() && found->second->completion;
}

bool Backlog::has_any_up_to(Ticket ticket) const {
  return (!parked_.empty() && parked_.begin()->first <= ticket) ||
         (!loans_.empty() && loans_.begin()->first <= ticket);
}

}  // namespace frit::streams
