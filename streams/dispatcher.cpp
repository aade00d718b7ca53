#include "streams/dispatcher.h"

#include <pthread.h>

#include "streams/backlog.h"
#include "support/error.h"
#include "support/float_environment.h"

namespace frit::streams {
namespace {

constexpr Ticket max_waiting_batches = 4;
constexpr std::size_t max_spare_batches = 8;

constexpr auto patience_per_load = std::chrono::microseconds(32);

thread_local bool serving = false;

}  // namespace

constexpr std::int64_t Dispatcher::usual_load = 32 * Backlog::load_of_a_batch;

Dispatcher::Dispatcher(StoragePool& pool, std::function<void(Batch&)> execute)
    : pool_(pool), execute_(std::move(execute)), backlog_(std::make_unique<Backlog>()) {
  spare_.reserve(max_spare_batches);
  thread_ = std::thread([this] {
    Lock lock(mutex_);
    work_until(lock, work_arrived_, [&] { return stopped_.load(); }, Time::max());
  });
  pthread_setname_np(thread_.native_handle(), "frit-server");
}

Dispatcher::~Dispatcher() = default;

template <class Condition>
bool Dispatcher::work_until(Lock& lock, std::condition_variable& news, const Condition& is_done,
                            Time deadline) {
  while (!is_done()) {
    if (deadline != Time::max() && has_passed(deadline)) return false;
    if (running_ == nullptr && run_next(lock)) continue;
    const Time wake =
        running_ == nullptr ? std::min(deadline, backlog_->next_look().value_or(deadline)) : deadline;
    if (wake == Time::max()) {
      news.wait(lock);
    } else {
      news.wait_until(lock, wake);
    }
  }
  return true;
}

template <class Condition>
bool Dispatcher::help_until(Lock& lock, const Condition& is_done, Time deadline) {
  const bool result = work_until(lock, work_finished_, is_done, deadline);
  if (running_ == nullptr && (!waiting_.empty() || backlog_->next_look())) work_arrived_.notify_one();
  return result;
}

Ticket Dispatcher::push(std::unique_ptr<Batch>& batch, const std::function<void()>& seal) {
  const std::scoped_lock lock(mutex_);
  if (spare_.empty()) spare_.push_back(std::make_unique<Batch>());
  std::unique_ptr<Batch>& last = waiting_.emplace_back();
  seal();
  last = std::exchange(batch, std::move(spare_.back()));
  spare_.pop_back();
  return ++pushed_;
}

void Dispatcher::start(Ticket ticket) {
  work_arrived_.notify_one();
  if (ticket <= max_waiting_batches || serving) return;
  const Ticket earlier = ticket - max_waiting_batches;
  Lock lock(mutex_);
  help_until(lock, [&] { return taken_ >= earlier && running_ticket_ != earlier; });
  if (backlog_->load() > allowed_load_) wait_for_room(lock);
}

// The backlog may be waiting for a rank that this very thread has yet to drive. So the caller is held back
// only while that helps, and otherwise the backlog is allowed to grow.
void Dispatcher::wait_for_room(Lock& lock) {
  const bool has_shrunk = help_until(
      lock, [&] { return backlog_->load() <= allowed_load_; },
      deadline_in(allowed_load_ * patience_per_load));
  allowed_load_ =
      has_shrunk ? std::max(usual_load, allowed_load_ - Backlog::load_of_a_batch) : 2 * backlog_->load();
}

void Dispatcher::wait(Ticket ticket) {
  Lock lock(mutex_);
  help_until(lock, [&] {
    return taken_ >= ticket && running_ticket_ != ticket && !backlog_->has_completion(ticket);
  });
}

void Dispatcher::settle() { settle(false); }

void Dispatcher::drain() {
  if (!serving && !is_forked_child()) settle(true);
}

void Dispatcher::catch_up() {
  if (serving) return;
  Lock lock(mutex_);
  help_until(lock, [&, last = pushed_] {
    return taken_ >= last && (running_ == nullptr || running_ticket_ != last);
  });
}

void Dispatcher::settle(bool is_last) {
  Lock lock(mutex_);
  const Ticket last = pushed_;
  lock.unlock();
  pool_.promises().call_in(is_last);
  lock.lock();
  help_until(lock, [&] {
    return taken_ >= last && (running_ == nullptr || running_ticket_ > last) &&
           !backlog_->has_any_up_to(last);
  });
}

Ticket Dispatcher::lend() {
  const std::scoped_lock lock(mutex_);
  backlog_->lend(running_ticket_, *running_);
  for (const Use use : running_->uses) {
    use.storage->uses.fetch_add(Storage::one_batch, std::memory_order_relaxed);
  }
  return running_ticket_;
}

void Dispatcher::end_loan(Ticket loan, std::vector<Use> uses, std::function<void()> last_step) {
  auto batch = std::make_unique<Batch>();
  batch->completion = [this, loan, uses = std::move(uses), last_step = std::move(last_step)](const Batch&) {
    last_step();
    for (const Use& use : uses) {
      if (use.storage->drop(Storage::one_batch)) pool_.recycle({&use.storage, 1});
    }
    const std::scoped_lock lock(mutex_);
    backlog_->end_loan(loan);
  };
  push(batch, [] {});
  work_finished_.notify_all();
  work_arrived_.notify_one();
}

void Dispatcher::run_independent_batches(const std::function<bool(Batch&)>& try_to_run) {
  std::vector<Batch*> later;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& batch : waiting_) later.push_back(batch.get());
  }
  Footprint passed;
  passed.add(uses_of(*running_));
  const auto must_wait = [&](const Batch& batch) {
    const std::scoped_lock lock(mutex_);
    return batch.completion || passed.conflicts_with(uses_of(batch)) || backlog_->blocks(batch);
  };
  for (Batch* batch : later) {
    if (must_wait(*batch) || !try_to_run(*batch)) {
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
  work_arrived_.notify_one();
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

/// Runs or parks one batch, and returns whether there was one.
bool Dispatcher::run_next(Lock& lock) {
  if (!backlog_->empty()) {
    if (std::optional<Work> work = backlog_->take_ready()) {
      run(lock, std::move(*work));
      return true;
    }
  }
  if (waiting_.empty()) return false;
  Work work = {++taken_, std::move(waiting_.front())};
  waiting_.pop_front();
  if (backlog_->empty() || !backlog_->blocks(*work.batch)) {
    run(lock, std::move(work));
    return true;
  }
  if (is_fence(*work.batch)) pool_.promises().call_in();
  backlog_->park(std::move(work));
  work_finished_.notify_all();
  return true;
}

void Dispatcher::run(Lock& lock, Work work) {
  running_ = work.batch.get();
  running_ticket_ = work.ticket;
  lock.unlock();

  {
    const DefaultFloatEnvironment environment;
    serving = true;
    execute_(*work.batch);
    if (work.is_excerpt) work.batch->window.clear();
    retire(*work.batch);
    serving = false;
  }

  lock.lock();
  if (spare_.size() < max_spare_batches) spare_.push_back(std::move(work.batch));
  running_ = nullptr;
  running_ticket_ = 0;
  work_finished_.notify_all();
}

void Dispatcher::retire(Batch& batch) {
  batch.completion = nullptr;
  batch.uses.clear();
  std::size_t dead = 0;
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    Storage* storage = batch.storages[slot];
    // The earlier users of a storage that dies here have retired, so nothing else can be counting it.
    if (batch.window.slots[slot].fate == ir::Fate::dies || storage->drop(Storage::one_batch)) {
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
