#include "streams/dispatcher.h"

#include <pthread.h>

#include "support/error.h"
#include "support/exit.h"
#include "support/float_environment.h"

namespace frit::streams {
namespace {

/// Long enough that pausing costs nothing, and short enough that nobody notices the wait.
constexpr auto turn_length = std::chrono::milliseconds(2);

/// Of any size, and of those with only a few ops, which come in bursts.
constexpr std::size_t max_large_spares = 8;
constexpr std::size_t max_spares = 128;
constexpr auto patience_per_load = std::chrono::microseconds(32);

thread_local bool serving = false;
thread_local bool is_server_thread = false;

/// Ends a batch's or a loan's use of a storage, and returns whether that was the last.
bool let_go(Use use) {
  use.storage->publish();
  if (use.writes) use.storage->open_writes.fetch_sub(1, std::memory_order_release);
  return use.storage->drop(Storage::one_batch);
}

}  // namespace

Dispatcher::Dispatcher(StoragePool& pool, Server& server) : pool_(pool), server_(server) {
  spare_.reserve(max_spares);
  thread_ = std::thread([this] {
    is_server_thread = true;
    Lock lock(mutex_);
    work_until(lock, work_arrived_, [&] { return stopped_.load(); }, never);
  });
  pthread_setname_np(thread_.native_handle(), "frit-server");
}

template <class Condition>
bool Dispatcher::work_until(Lock& lock, std::condition_variable& news, const Condition& is_done,
                            Deadline deadline) {
  const int callers = is_server_thread ? 0 : 1;
  bool may_help = !is_server_thread;
  while (!is_done()) {
    if (has_passed(deadline)) return false;
    Deadline wake = deadline;
    if (is_kept_out()) {
      wake = std::min(wake, kept_out_until_);
    } else if (running_ == nullptr) {
      if (run_next(lock)) continue;
      wake = std::min(wake, backlog_.next_look().value_or(never));
    } else if (may_help) {
      may_help = help_with_turn(lock, deadline);
      continue;
    }
    crew_.asleep += callers;
    if (wake == never) {
      news.wait(lock);
    } else {
      news.wait_until(lock, wake);
    }
    crew_.asleep -= callers;
    may_help = !is_server_thread;
  }
  return true;
}

/// Returns false if the running turn has no tasks to share.
bool Dispatcher::help_with_turn(Lock& lock, Deadline deadline) {
  const std::uint64_t turn = turns_;
  lock.unlock();
  const bool was_useful = crew_.help([&] { return turns_ == turn && !has_passed(deadline); });
  lock.lock();
  return was_useful;
}

/// Returns false if the deadline came first. `is_done` is called under the mutex.
template <class Condition>
bool Dispatcher::help_until(const Condition& is_done, Interruption interruption, Deadline deadline) {
  bool has_happened = false;
  const auto help = [&](Deadline pause) {
    Lock lock(mutex_);
    ++crew_.waiting;
    has_happened = work_until(lock, work_finished_, is_done, std::min(pause, deadline));
    --crew_.waiting;
    if (running_ == nullptr && (!line_.empty() || backlog_.next_look())) wake();
    return has_happened || has_passed(deadline);
  };
  wait_as_host_likes(std::cref(help), interruption);
  return has_happened;
}

Ticket Dispatcher::push(std::unique_ptr<Batch>& batch, const std::function<void()>& seal) {
  const std::scoped_lock lock(mutex_);
  if (spare_.empty()) spare_.push_back(std::make_unique<Batch>());
  const Ticket ticket = line_.push(batch, seal);
  batch = std::move(spare_.back());
  spare_.pop_back();
  return ticket;
}

Ticket Dispatcher::push(std::function<void(const Batch&)> completion, Purpose purpose) {
  auto batch = std::make_unique<Batch>(Batch{.completion = std::move(completion), .purpose = purpose});
  const std::scoped_lock lock(mutex_);
  return line_.push(batch, [] {});
}

void Dispatcher::start(Ticket ticket, Interruption interruption) {
  Lock lock(mutex_);
  const bool is_held_back = line_.is_crowded_before(ticket) || backlog_.load() > allowed_load_;
  lock.unlock();
  wake();
  if (!is_held_back || serving) return;
  help_until([&] { return !line_.is_crowded_before(ticket); }, interruption);
  wait_for_room(interruption);
}

// The backlog may be waiting for a rank that this very thread has yet to drive. So the caller is held back
// only while that helps, and otherwise the backlog is allowed to grow.
void Dispatcher::wait_for_room(Interruption interruption) {
  const auto has_room = [&] { return backlog_.load() <= allowed_load_; };
  Lock lock(mutex_);
  if (has_room()) return;
  const Deadline deadline = deadline_in(allowed_load_ * patience_per_load);
  lock.unlock();
  const bool has_shrunk = help_until(has_room, interruption, deadline);
  lock.lock();
  allowed_load_ =
      has_shrunk ? std::max(usual_load, allowed_load_ - Backlog::load_of_a_batch) : 2 * backlog_.load();
}

void Dispatcher::wait(Ticket ticket) {
  help_until(
      [&] {
        return !line_.contains(ticket) && running_ticket_ != ticket && !backlog_.has_completion(ticket);
      },
      Interruption::allowed);
}

Ticket Dispatcher::newest() {
  const std::scoped_lock lock(mutex_);
  return line_.newest();
}

bool Dispatcher::has_passed_all_before(Ticket ticket) {
  const std::scoped_lock lock(mutex_);
  return has_passed_through(ticket - 1) && backlog_.empty();
}

void Dispatcher::settle() { settle(newest(), false); }

void Dispatcher::drain() {
  if (!serving && !is_forked_child()) settle(newest(), true);
}

void Dispatcher::drain_what_is_visible() {
  if (serving) return;
  Lock lock(mutex_);
  Ticket last = line_.newest();
  for (const Line::Place& place : line_.places() | std::views::reverse) {
    if (place.is_visible || !backlog_.empty()) break;
    last = place.ticket - 1;
  }
  lock.unlock();
  settle(last, true);
}

void Dispatcher::settle(Ticket last, bool is_last) {
  call_in_promises(is_last);
  help_until([&] { return has_passed_through(last) && !backlog_.has_any_up_to(last); },
             is_last ? Interruption::barred : Interruption::allowed);
}

void Dispatcher::catch_up() {
  if (!serving) help_until([&, last = newest()] { return has_passed_through(last); }, Interruption::barred);
}

/// Whether the batches up to that one have all finished, or are parked.
bool Dispatcher::has_passed_through(Ticket last) const {
  return !line_.has_any_up_to(last) && (running_ == nullptr || running_ticket_ > last);
}

void Dispatcher::keep_other_threads_out() {
  Lock lock(mutex_);
  exiting_thread_ = std::this_thread::get_id();
  kept_out_until_ = deadline_in(exit_patience);
  if (!serving) work_finished_.wait_until(lock, kept_out_until_, [&] { return running_ == nullptr; });
}

bool Dispatcher::is_kept_out() const {
  return exiting_thread_ != std::thread::id() && exiting_thread_ != std::this_thread::get_id() &&
         !has_passed(kept_out_until_);
}

Ticket Dispatcher::lend() {
  const std::scoped_lock lock(mutex_);
  backlog_.lend(running_ticket_, *running_);
  for (const Use use : running_->uses) {
    use.storage->uses.fetch_add(Storage::one_batch, std::memory_order_relaxed);
    if (use.writes) ++use.storage->open_writes;
  }
  return running_ticket_;
}

// One batch takes back all the loans that have ended by its turn.
void Dispatcher::end_loan(Ticket loan, LastStep last_step) {
  Lock lock(mutex_);
  ended_loans_.emplace_back(loan, std::move(last_step));
  if (ended_loans_.size() > 1) return;
  lock.unlock();
  push([this](const Batch&) { take_back_loans(); });
}

void Dispatcher::take_back_loans() {
  Lock lock(mutex_);
  for (const auto& [loan, last_step] : std::exchange(ended_loans_, {})) {
    const std::span<const Use> uses = backlog_.uses_of_loan(loan);
    lock.unlock();
    if (last_step) last_step(uses);
    for (const Use& use : uses) {
      if (let_go(use)) pool_.recycle({&use.storage, 1});
    }
    lock.lock();
    backlog_.end_loan(loan);
  }
}

void Dispatcher::run_independent_batches(const std::function<bool(Batch&)>& try_to_run) {
  std::vector<std::pair<Batch*, bool>> others;
  {
    const std::scoped_lock lock(mutex_);
    for (const Line::Place& place : line_.places()) others.emplace_back(place.batch.get(), place.has_begun);
  }
  Footprint passed;
  passed.add(uses_of(*running_));
  const auto must_wait = [&](const Batch& batch) {
    const std::scoped_lock lock(mutex_);
    return batch.completion || passed.conflicts_with(uses_of(batch)) || backlog_.blocks(batch);
  };
  for (const auto& [batch, has_begun] : others) {
    if (has_begun || must_wait(*batch) || !try_to_run(*batch)) {
      passed.add(uses_of(*batch));
    } else {
      retire(*batch);  // It keeps its place in line, empty.
    }
  }
}

void Dispatcher::stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (stopped_.exchange(true)) return;
  }
  wake();
  thread_.join();
  drain();
}

void Dispatcher::require_unforked() {
  if (is_forked_child()) {
    fail<CallError>("Frit cannot run in a process that was forked after its first use: fork first, or exec");
  }
}

void Dispatcher::fail_not_running() const {
  require_unforked();
  fail<CallError>("the server of {} is gone: shutdown() was called", to_string(pool_.device()));
}

void Dispatcher::require_may_wait() const {
  require_running();
  if (serving) fail<CallError>("code that runs on the server cannot read, sync or otherwise wait for it");
}

bool Dispatcher::is_serving() { return serving; }

/// Gives one batch a turn or parks it, and returns whether there was one.
bool Dispatcher::run_next(Lock& lock) {
  if (std::optional<Work> work = backlog_.empty() ? std::nullopt : backlog_.take_ready()) {
    run(lock, work->ticket, *work->batch, never, work->is_excerpt);
    finish(std::move(work->batch));
    return true;
  }
  if (line_.empty()) return false;
  Line::Place& place = line_.next();
  const Ticket ticket = place.ticket;
  Batch& batch = *place.batch;
  if (!std::exchange(place.has_begun, true) && !backlog_.empty() && backlog_.blocks(batch)) {
    if (is_fence(batch)) call_in_promises();
    backlog_.park({ticket, line_.remove(ticket)});
    work_finished_.notify_all();
    return true;
  }
  const bool is_finished = run(lock, ticket, batch, deadline_in(turn_length), false);
  line_.end_turn(ticket);
  if (is_finished) {
    finish(line_.remove(ticket));
  } else if (is_kept_out()) {
    work_finished_.notify_all();
  }
  return true;
}

bool Dispatcher::run(Lock& lock, Ticket ticket, Batch& batch, Deadline pause, bool is_excerpt) {
  running_ = &batch;
  running_ticket_ = ticket;
  lock.unlock();

  const DefaultFloatEnvironment environment;
  const Crew::Lead lead(is_server_thread ? &crew_ : nullptr, batch.window.is_cut_short);
  serving = true;
  const bool is_finished = server_.take_turn(batch, pause);
  if (is_excerpt) batch.window.clear();
  if (is_finished) retire(batch);
  serving = false;

  lock.lock();
  running_ = nullptr;
  running_ticket_ = 0;
  ++turns_;
  return is_finished;
}

void Dispatcher::finish(std::unique_ptr<Batch> batch) {
  const bool is_small = batch->window.ops.capacity() <= 16;
  // One with no stream was never a window, and has no room to offer the next.
  if (batch->stream && spare_.size() < (is_small ? max_spares : max_large_spares))
    spare_.push_back(std::move(batch));
  work_finished_.notify_all();
}

void Dispatcher::retire(Batch& batch) {
  batch.completion = nullptr;
  batch.alternatives.clear();
  batch.uses.clear();
  batch.purpose = Purpose::work;
  batch.has_pinned_slot = false;
  std::size_t dead = 0;
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    Storage* storage = batch.storages[slot];
    // The earlier users of a storage that dies here have retired, so nothing else can be counting it.
    if (batch.window.slots[slot].fate == ir::Fate::dies || let_go(use_of(batch, slot))) {
      batch.storages[dead++] = storage;
    }
  }
  pool_.recycle(std::span(batch.storages).first(dead));
  batch.storages.clear();
  batch.ranges.clear();
  batch.is_written.clear();
  batch.window.clear();
}

}  // namespace frit::streams
