#include "streams/device_queues.h"

#include <algorithm>
#include <vector>

#include "support/error.h"

namespace frit::streams {
namespace {

int next_device_number() {
  static std::atomic<int> count = 0;
  const int number = count++;
  if (number >= max_devices) fail<DeviceError>("one process cannot use more than {} devices", max_devices);
  return number;
}

bool try_claim_all(OpenWindow& window, std::span<const Use> uses) {
  return std::ranges::all_of(uses, [&](Use use) { return window.try_claim(use); });
}

[[noreturn]] void fail_captured(const Queue& queue) {
  fail<CallError>(
      "the stream '{}' is being captured into a graph: until that ends, it only records ops, "
      "and cannot read, sync, move tensors, replay or begin another capture",
      queue.stream.identity()->name);
}

/// For a caller that has its claim.
bool is_at_rest(Use use) {
  const Storage& storage = *use.storage;
  const bool is_in_use = use.writes ? storage.uses >= Storage::one_batch : storage.open_writes != 0;
  return !is_in_use && !storage.may_have_alias && storage.is_plain;
}

bool stays_open(const Queue& queue) {
  return (queue.tape != nullptr || queue.open_meanings > 0 || queue.stream.has_whole_iterations()) &&
         !queue.window.is_nearly_full();
}

}  // namespace

DeviceQueues::DeviceQueues(StoragePool& pool, Dispatcher& dispatcher, ExecutionMode mode)
    : number_(next_device_number()), pool_(pool), dispatcher_(dispatcher), mode_(mode) {}

Queue& DeviceQueues::add_queue(detail::StreamState& stream) {
  const std::scoped_lock lock(queues_mutex_);
  std::atomic<Queue*>& place = stream.queues[number_];
  if (place == nullptr) place = &queues_.emplace_back(*this, stream, pool_);
  return *place;
}

/// The ticket, or 0 if the window stays open.
Ticket DeviceQueues::cut_short(Queue& queue) {
  if (stays_open(queue)) return 0;
  queue.window.batch().window.is_cut_short = queue.tape == nullptr;
  return close(queue);
}

void DeviceQueues::cut(Queue& queue, Hold hold) {
  hold.last_closed = std::max(hold.last_closed, cut_short(queue));
  release(std::move(hold));
}

void DeviceQueues::release(Hold hold) {
  hold.lock.unlock();
  if (hold.last_closed != 0) dispatcher_.start(hold.last_closed, Interruption::allowed);
}

Ticket DeviceQueues::submit(Queue& queue, std::span<const Use> uses, Completion completion, Purpose purpose) {
  require_not_captured(queue);
  const Hold hold = lock_and_claim(queue, uses, "the call");
  if (queue.tape != nullptr) fail_captured(queue);
  return close_with(queue, uses, std::move(completion), purpose);
}

// The window ends in any case, so that a loop which reads in each step is cut at the same place in each.
Ticket DeviceQueues::submit_look(Queue& queue, Use use, const std::function<Completion()>& make_completion,
                                 Purpose purpose, const std::function<void()>& shortcut) {
  Hold hold = {std::unique_lock(queue.mutex)};
  if (queue.tape != nullptr) fail_captured(queue);
  OpenWindow& window = queue.window;
  const Ticket passed =
      window.has_work() && !window.blocks(use) && use.storage->pool == &pool_ ? close(queue) : 0;
  if (use.storage->pool != &pool_ || !window.try_claim(use)) {
    hold.lock.unlock();
    hold = lock_and_claim(queue, {&use, 1}, "the call");
    if (queue.tape != nullptr) fail_captured(queue);
  }
  if (use.writes) use.storage->pinned = true;
  if (!shortcut || window.batch().storages.size() > 1 || !window.batch().window.ops.empty() ||
      !is_at_rest(use)) {
    return close_with(queue, {&use, 1}, make_completion(), purpose);
  }
  hold.last_closed = std::max(hold.last_closed, passed);
  {
    // The claim keeps all that would conflict away.
    const auto abandon = [](OpenWindow* claimant) { claimant->abandon(); };
    const std::unique_ptr<OpenWindow, decltype(abandon)> claim(&window);
    shortcut();
  }
  release(std::move(hold));
  return 0;
}

bool DeviceQueues::start_writes(Storage& storage) {
  const auto is_claimed = [](const Storage& each) { return (each.uses & Storage::exclusive) != 0; };
  if (pool_.promises().is_open(storage)) dispatcher_.call_in_promises();
  if (any_storage_over(storage, is_claimed)) {
    for (Queue* queue : all_queues()) {
      const std::scoped_lock lock(queue->mutex);
      const OpenWindow& window = queue->window;
      if (queue->tape != nullptr || !(window.blocks({&storage}) || window.blocks_through_alias({&storage})))
        continue;
      close(*queue);
    }
  }
  const bool is_open = any_storage_over(
      storage, [&](const Storage& each) { return is_claimed(each) || each.open_writes != 0; });
  if (is_open) dispatcher_.wake();
  return is_open;
}

Ticket DeviceQueues::submit_repeatable(Queue& queue, std::span<const Use> uses, Completion completion) {
  const Hold hold = lock_and_claim(queue, uses, "the call");
  return close_with(queue, uses, std::move(completion), Purpose::work);
}

Ticket DeviceQueues::close_with(Queue& queue, std::span<const Use> uses, Completion completion,
                                Purpose purpose) {
  Batch& batch = queue.window.batch();
  batch.uses.assign(uses.begin(), uses.end());
  batch.completion = std::move(completion);
  batch.purpose = purpose;
  if (has_used_ranges()) batch.completion_range = current_range();
  return close(queue);
}

Ticket DeviceQueues::submit(Completion completion, Purpose purpose) {
  return dispatcher_.push(std::move(completion), purpose);
}

void DeviceQueues::start_taping(Queue& queue, Tape& tape) {
  require_not_captured(queue);
  flush_all();
  const std::scoped_lock lock(queue.mutex);
  if (queue.tape != nullptr) fail_captured(queue);
  tape.number = ++captures_begun_;
  ++open_captures_;
  queue.tape = &tape;
}

void DeviceQueues::stop_taping(Queue& queue) {
  flush_all();
  const std::scoped_lock lock(queue.mutex);
  if (queue.window.has_work()) close(queue);
  queue.tape = nullptr;
  --open_captures_;
}

int DeviceQueues::op_count(Queue& queue) {
  const std::scoped_lock lock(queue.mutex);
  return queue.window.batch().window.op_count();
}

void DeviceQueues::require_not_captured(Queue& queue) {
  const std::scoped_lock lock(queue.mutex);
  if (queue.tape != nullptr) fail_captured(queue);
}

/// The ticket, or 0 if the window stays open.
Ticket DeviceQueues::close_if(Queue& queue, bool (OpenWindow::*condition)() const) {
  const std::scoped_lock lock(queue.mutex);
  return queue.tape == nullptr && (queue.window.*condition)() ? close(queue) : 0;
}

std::vector<Queue*> DeviceQueues::all_queues() {
  const std::scoped_lock lock(queues_mutex_);
  std::vector<Queue*> queues;
  for (Queue& queue : queues_) queues.push_back(&queue);
  return queues;
}

void DeviceQueues::flush(Queue& queue, Interruption interruption) {
  if (const Ticket ticket = close_if(queue, &OpenWindow::has_work)) dispatcher_.start(ticket, interruption);
}

void DeviceQueues::flush_if_allowed(Queue& queue, bool is_slight) {
  Hold hold = {std::unique_lock(queue.mutex)};
  if (queue.window.has_work()) hold.last_closed = cut_short(queue);
  if (is_slight && hold.last_closed != 0 && dispatcher_.has_passed_all_before(hold.last_closed)) return;
  release(std::move(hold));
}

void DeviceQueues::flush_each_if(bool (OpenWindow::*condition)() const) {
  for (Queue* queue : all_queues()) {
    if (close_if(*queue, condition) != 0) dispatcher_.wake();
  }
}

void DeviceQueues::flush_all() { flush_each_if(&OpenWindow::has_work); }
void DeviceQueues::close_all() {
  for (Queue* queue : all_queues()) close_if(*queue, &OpenWindow::has_work);
}

void DeviceQueues::flush_to_free_memory() { flush_each_if(&OpenWindow::would_free_memory); }

void DeviceQueues::set_mode(ExecutionMode mode) {
  flush_all();
  mode_ = mode;
}

DeviceQueues::Hold DeviceQueues::lock_and_claim(Queue& queue, std::span<const Use> uses,
                                                std::string_view user) {
  for (const Use& use : uses) {
    if (use.storage->pool != &pool_) {
      fail("{}: a tensor on {} cannot be used on {}", user, to_string(use.storage->pool->device()),
           to_string(pool_.device()));
    }
  }
  std::unique_lock lock(queue.mutex);
  if (try_claim_all(queue.window, uses)) return {std::move(lock)};
  lock.unlock();
  Promises& promises = pool_.promises();
  if (std::ranges::any_of(uses, [&](Use use) { return promises.is_open(*use.storage); })) {
    dispatcher_.call_in_promises();
    flush(queue, Interruption::barred);
  }
  return take_over(queue, uses);
}

// Holding every queue at once means that nobody can claim a storage back, so a writer is never starved.
DeviceQueues::Hold DeviceQueues::take_over(Queue& queue, std::span<const Use> uses) {
  const std::scoped_lock all(queues_mutex_);
  Hold hold;
  std::vector<std::unique_lock<std::mutex>> others;
  for (Queue& other : queues_) {
    const bool is_own = &other == &queue;
    (is_own ? hold.lock : others.emplace_back()) = std::unique_lock(other.mutex);
    const auto is_in_the_way = [&](Use use) {
      return (!is_own && other.window.blocks(use)) || other.window.blocks_through_alias(use);
    };
    if (std::ranges::any_of(uses, is_in_the_way)) hold.last_closed = std::max(hold.last_closed, close(other));
  }
  for (const Use use : uses) queue.window.claim_cleared(use);
  return hold;
}

Ticket DeviceQueues::close(Queue& queue) {
  Batch& batch = queue.window.batch();
  batch.mode = mode_;
  if (!queue.stream.has_identity(batch.stream.get())) batch.stream = queue.stream.identity();
  if (queue.tape != nullptr) {
    batch.kind = BatchKind::taped;
    queue.window.close(*queue.tape);
    return 0;
  }
  batch.kind = queue.stream.has_whole_iterations() ? BatchKind::iteration : BatchKind::ordinary;
  note_uncaptured_work(queue);
  return queue.window.close(dispatcher_);
}

void DeviceQueues::note_uncaptured_work(Queue& queue) const {
  const Batch& batch = queue.window.batch();
  const bool completion_works = batch.completion && batch.purpose == Purpose::work;
  if (batch.window.ops.empty() && !completion_works) return;
  ++queue.started_work;
  if (open_captures_ == 0) return;
  const auto mark = [&](Use use) {
    any_storage_over(*use.storage, [&](Storage& storage) {
      (use.writes ? storage.written_during : storage.read_during) = captures_begun_.load();
      return false;
    });
  };
  for (const ir::OpRecord& op : batch.window.ops) std::ranges::for_each(streams::uses_of(batch, op), mark);
  if (completion_works) std::ranges::for_each(batch.uses, mark);
}

}  // namespace frit::streams
