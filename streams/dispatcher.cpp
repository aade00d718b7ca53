#include "streams/dispatcher.h"

#include <unordered_map>

#include <pthread.h>

#include "support/error.h"
#include "support/float_environment.h"
#include "support/process.h"

namespace frit::streams {
namespace {

constexpr Ticket max_waiting_batches = 4;
constexpr std::size_t max_spare_batches = 8;

thread_local bool serving = false;

/// The storages that some batches touch.
class Footprint {
 public:
  void add(const Batch& batch) {
    for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
      is_changed_[batch.storages[slot]] |= may_change(batch, slot);
    }
  }

  bool conflicts_with(const Batch& batch) const {
    for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
      const auto known = is_changed_.find(batch.storages[slot]);
      if (known != is_changed_.end() && (known->second || may_change(batch, slot))) return true;
    }
    return false;
  }

 private:
  static bool may_change(const Batch& batch, int slot) {
    return batch.window.slots[slot].fate != ir::Fate::lives || batch.is_written[slot];
  }

  std::unordered_map<const Storage*, bool> is_changed_;
};

}  // namespace

Dispatcher::Dispatcher(StoragePool& pool, std::function<void(Batch&)> execute)
    : pool_(pool), execute_(std::move(execute)) {
  spare_.reserve(max_spare_batches);
  thread_ = std::thread([this] { serve(); });
  pthread_setname_np(thread_.native_handle(), "frit-server");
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
  if (ticket > max_waiting_batches && !serving) wait(ticket - max_waiting_batches);
}

void Dispatcher::wait(Ticket ticket) {
  std::unique_lock lock(mutex_);
  while (finished_ < ticket) {
    if (running_ != nullptr) {
      work_finished_.wait(lock);
    } else {
      run_next(lock);
    }
  }
  if (running_ == nullptr && !waiting_.empty()) work_arrived_.notify_one();
}

void Dispatcher::drain() {
  if (serving || is_forked_child()) return;
  std::unique_lock lock(mutex_);
  const Ticket last = pushed_;
  lock.unlock();
  wait(last);
}

void Dispatcher::run_independent_batches(const std::function<bool(Batch&)>& try_to_run) {
  std::vector<Batch*> later;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& batch : waiting_) later.push_back(batch.get());
  }
  Footprint passed;
  passed.add(*running_);
  for (Batch* batch : later) {
    if (batch->completion || passed.conflicts_with(*batch) || !try_to_run(*batch)) {
      passed.add(*batch);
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

void Dispatcher::require_running() const {
  require_unforked();
  if (stopped_.load(std::memory_order_relaxed)) {
    fail<CallError>("the server of {} is gone: shutdown() was called", to_string(pool_.device()));
  }
}

void Dispatcher::require_may_wait() const {
  require_running();
  if (serving) fail<CallError>("code that runs on the server cannot read, sync or otherwise wait for it");
}

bool Dispatcher::is_serving() { return serving; }

void Dispatcher::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    work_arrived_.wait(lock, [&] { return stopped_ || (running_ == nullptr && !waiting_.empty()); });
    if (stopped_) return;
    run_next(lock);
  }
}

void Dispatcher::run_next(std::unique_lock<std::mutex>& lock) {
  std::unique_ptr<Batch> batch = std::move(waiting_.front());
  waiting_.pop_front();
  running_ = batch.get();
  lock.unlock();

  {
    const DefaultFloatEnvironment environment;
    serving = true;
    execute_(*batch);
    retire(*batch);
    serving = false;
  }

  lock.lock();
  if (spare_.size() < max_spare_batches) spare_.push_back(std::move(batch));
  running_ = nullptr;
  ++finished_;
  work_finished_.notify_all();
}

void Dispatcher::retire(Batch& batch) {
  batch.completion = nullptr;
  batch.uses.clear();
  std::size_t dead = 0;
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    Storage* storage = batch.storages[slot];
    // Earlier batches have retired, so nothing else can be counting a storage that dies here.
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
