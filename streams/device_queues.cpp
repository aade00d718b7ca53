#include "streams/device_queues.h"

#include <algorithm>
#include <vector>

#include "support/error.h"
#include "support/inline_vector.h"

namespace frit::streams {
namespace {

int next_device_number() {
  static std::atomic<int> count = 0;
  const int number = count++;
  if (number >= max_devices) fail<DeviceError>("one process cannot use more than {} devices", max_devices);
  return number;
}

InlineVector<Use, 4> uses_of(const OperationIr& op) {
  InlineVector<Use, 4> uses;
  for (const Operand& input : op.inputs) {
    if (input.is_tensor()) uses.push_back({Storage::of(input.tensor().handle()), false});
  }
  if (op.destination != nullptr) uses.push_back({Storage::of(op.destination->handle()), true});
  return uses;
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

bool stays_open(const Queue& queue) {
  return (queue.tape != nullptr || queue.stream.has_whole_iterations()) && !queue.window.is_nearly_full();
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

TensorHandle DeviceQueues::enqueue(Queue& queue, const OperationIr& op, DType& dtype, Layout& layout) {
  std::unique_lock lock(queue.mutex);
  if (const Tensor* model = ir::model_of_plain_op(op)) {
    if (TensorHandle result = queue.window.try_append_alike(op, *model)) {
      dtype = model->dtype();
      layout = model->layout();
      if (queue.window.should_close()) [[unlikely]]
        cut(queue, {std::move(lock)});
      return result;
    }
  }
  return validate_and_append(queue, {std::move(lock)}, op, dtype, layout);
}

TensorHandle DeviceQueues::validate_and_append(Queue& queue, Hold hold, const OperationIr& op, DType& dtype,
                                               Layout& layout) {
  const ir::Signature signature = ir::validate(op, layout);
  dtype = signature.result_dtype;
  TensorHandle result;
  while (!queue.window.try_append(op, signature, layout, result)) [[unlikely]] {
    hold.lock.unlock();
    hold = lock_and_claim(queue, uses_of(op), ir::info_of(op.code).name);
  }
  if (queue.window.should_close()) {
    cut(queue, std::move(hold));
  } else if (hold.last_closed != 0) {
    release(std::move(hold));
  }
  return result;
}

void DeviceQueues::cut(Queue& queue, Hold hold) {
  if (!stays_open(queue)) hold.last_closed = std::max(hold.last_closed, close(queue));
  release(std::move(hold));
}

void DeviceQueues::release(Hold hold) {
  hold.lock.unlock();
  if (hold.last_closed != 0) dispatcher_.start(hold.last_closed);
}

Ticket DeviceQueues::submit(Queue& queue, std::span<const Use> uses, Completion completion, bool pin) {
  require_not_captured(queue);
  const Hold hold = lock_and_claim(queue, uses, "the call");
  if (queue.tape != nullptr) fail_captured(queue);
  if (pin) {
    for (const Use& use : uses) use.storage->pinned = true;
  }
  return close_with(queue, uses, std::move(completion));
}

Ticket DeviceQueues::submit_repeatable(Queue& queue, std::span<const Use> uses, Completion completion) {
  const Hold hold = lock_and_claim(queue, uses, "the call");
  return close_with(queue, uses, std::move(completion));
}

Ticket DeviceQueues::close_with(Queue& queue, std::span<const Use> uses, Completion completion) {
  queue.window.batch().uses.assign(uses.begin(), uses.end());
  queue.window.batch().completion = std::move(completion);
  return close(queue);
}

Ticket DeviceQueues::submit(Completion completion) {
  auto batch = std::make_unique<Batch>();
  batch->completion = std::move(completion);
  return dispatcher_.push(batch, [] {});
}

void DeviceQueues::start_taping(Queue& queue, Tape& tape) {
  std::unique_lock lock(queue.mutex);
  if (queue.tape != nullptr) fail_captured(queue);
  const Ticket ticket = queue.window.has_work() ? close(queue) : 0;
  queue.tape = &tape;
  lock.unlock();
  dispatcher_.start(ticket);
}

void DeviceQueues::stop_taping(Queue& queue) {
  const std::scoped_lock lock(queue.mutex);
  if (queue.window.has_work()) close(queue);
  queue.tape = nullptr;
}

void DeviceQueues::require_not_captured(Queue& queue) {
  const std::scoped_lock lock(queue.mutex);
  if (queue.tape != nullptr) fail_captured(queue);
}

void DeviceQueues::flush_if(Queue& queue, bool (OpenWindow::*condition)() const) {
  std::unique_lock lock(queue.mutex);
  if (queue.tape != nullptr || !(queue.window.*condition)()) return;
  const Ticket ticket = close(queue);
  lock.unlock();
  dispatcher_.start(ticket);
}

std::vector<Queue*> DeviceQueues::all_queues() {
  const std::scoped_lock lock(queues_mutex_);
  std::vector<Queue*> queues;
  for (Queue& queue : queues_) queues.push_back(&queue);
  return queues;
}

void DeviceQueues::flush(Queue& queue) { flush_if(queue, &OpenWindow::has_work); }

void DeviceQueues::flush_all() {
  for (Queue* queue : all_queues()) flush(*queue);
}

void DeviceQueues::flush_to_free_memory() {
  for (Queue* queue : all_queues()) flush_if(*queue, &OpenWindow::would_free_memory);
}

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
    promises.call_in();
    flush(queue);
  }
  return take_over(queue, uses);
}

// Holding every queue at once means that nobody can claim a storage back, so a writer is never starved.
DeviceQueues::Hold DeviceQueues::take_over(Queue& queue, std::span<const Use> uses) {
  const std::scoped_lock all(queues_mutex_);
  Hold hold;
  std::vector<std::unique_lock<std::mutex>> others;
  for (Queue& other : queues_) {
    if (&other == &queue) {
      hold.lock = std::unique_lock(queue.mutex);
      continue;
    }
    others.emplace_back(other.mutex);
    if (std::ranges::any_of(uses, [&](Use use) { return other.window.blocks(use); })) {
      hold.last_closed = std::max(hold.last_closed, close(other));
    }
  }
  try_claim_all(queue.window, uses);
  return hold;
}

Ticket DeviceQueues::close(Queue& queue) {
  Batch& batch = queue.window.batch();
  batch.mode = mode_;
  batch.stream = queue.stream.identity();
  if (queue.tape != nullptr) {
    batch.kind = BatchKind::taped;
    queue.window.close(*queue.tape);
    return 0;
  }
  batch.kind = queue.stream.has_whole_iterations() ? BatchKind::iteration : BatchKind::ordinary;
  return queue.window.close(dispatcher_);
}

}  // namespace frit::streams
