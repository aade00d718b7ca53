// The ways in which ops enter a queue's open window. `device_queues.cpp` has the claims, and closes windows.

#include <algorithm>
#include <vector>

#include "streams/device_queues.h"
#include "support/inline_vector.h"

namespace frit::streams {
namespace {

InlineVector<Use, 4> uses_of(const OperationIr& op) {
  InlineVector<Use, 4> uses;
  for (const Operand& input : op.inputs) {
    if (input.is_tensor()) uses.push_back({Storage::of(input.tensor().handle()), false});
  }
  if (op.destination != nullptr) uses.push_back({Storage::of(op.destination->handle()), true});
  return uses;
}

/// An input that shares memory with the destination through another storage, or -1.
int find_input_under_destination(const OperationIr& op) {
  if (op.destination == nullptr) return -1;
  const Storage& destination = *Storage::of(op.destination->handle());
  for (int i = 0; destination.may_have_alias && i < std::ssize(op.inputs); ++i) {
    const auto is_input = [&](const Storage& alias) {
      return &alias == Storage::of(op.inputs[i].tensor().handle());
    };
    if (op.inputs[i].is_tensor() && destination.pool->aliases().any_of(destination, is_input)) return i;
  }
  return -1;
}

bool are_all_within(const Batch& batch, int first_op, const Range* range) {
  for (int op = first_op; op < batch.window.op_count(); ++op) {
    const Range* around = batch.range_of(op);
    while (around != nullptr && around != range) around = around->parent.get();
    if (around == nullptr) return false;
  }
  return true;
}

}  // namespace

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
  if (const int input = find_input_under_destination(op); input >= 0) [[unlikely]] {
    hold.lock.unlock();
    return enqueue_through_copy(queue, op, input, dtype, layout);
  }
  dtype = signature.result_dtype;
  if (op.code == OpCode::contract && queue.window.should_close_before(op))
    hold.last_closed = cut_short(queue);
  TensorHandle result;
  while (!queue.window.try_append(op, signature, layout, result)) [[unlikely]] {
    hold.lock.unlock();
    const Ticket closed = hold.last_closed;
    hold = lock_and_claim(queue, uses_of(op), ir::info_of(op.code).name);
    hold.last_closed = std::max(hold.last_closed, closed);
  }
  if (queue.window.should_close()) {
    cut(queue, std::move(hold));
  } else if (hold.last_closed != 0) {
    release(std::move(hold));
  }
  return result;
}

// An op reads its inputs before it writes.
TensorHandle DeviceQueues::enqueue_through_copy(Queue& queue, OperationIr op, int input, DType& dtype,
                                                Layout& layout) {
  layout = {};
  TensorHandle handle = enqueue(queue, {OpCode::cast, {op.inputs[input]}}, dtype, layout);
  const Tensor copy(std::move(handle), dtype, std::exchange(layout, {}));
  op.inputs[input] = copy;
  return enqueue(queue, op, dtype, layout);
}

void DeviceQueues::enqueue_with_alternative(Queue& queue, const std::function<void()>& meaning,
                                            std::span<const Use> uses, const Completion& code) {
  Hold hold = lock_and_claim(queue, uses, "the call");
  const std::uint64_t serial = queue.window.serial();
  const int begin = queue.window.batch().window.op_count();
  ++queue.open_meanings;
  hold.lock.unlock();
  try {
    meaning();
  } catch (...) {
    hold.lock.lock();
    --queue.open_meanings;
    throw;
  }
  hold.lock.lock();
  Batch& batch = queue.window.batch();
  if (--queue.open_meanings == 0 && queue.window.serial() == serial &&
      are_all_within(batch, begin, peek_range())) {
    batch.alternatives.push_back({begin, batch.window.op_count(), {uses.begin(), uses.end()}, code});
  }
  // A program of nothing but such ops would otherwise meet no bound.
  if (batch.window.op_count() >= CutFinder::max_ops || queue.window.should_close())
    return cut(queue, std::move(hold));
  release(std::move(hold));
}

void DeviceQueues::enqueue_taped(Queue& queue, const Batch& taped, std::span<Storage*> storages,
                                 const OpenWindow::Patch& patch) {
  std::vector<Use> uses;
  for (std::size_t slot = 0; slot < storages.size(); ++slot) {
    if (storages[slot] != nullptr) uses.push_back({storages[slot], taped.is_written[slot] != 0});
  }
  Hold hold = lock_and_claim(queue, uses, "the call");
  while (!queue.window.has_room_for(taped.window)) {
    hold.last_closed = std::max(hold.last_closed, close(queue));
    release(std::move(hold));
    hold = lock_and_claim(queue, uses, "the call");
  }
  queue.window.append(taped, storages, patch);
  hold.lock.unlock();
  if (hold.last_closed != 0) dispatcher_.wake();
}

}  // namespace frit::streams
