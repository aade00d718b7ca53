#include "streams/open_window.h"

namespace frit::streams {
namespace {

/// What a loop repeats: nothing that depends on sizes, or on where the window began.
std::uint64_t fingerprint(const ir::OpRecord& op) {
  const auto at_byte = [](auto field, int byte) { return static_cast<std::uint64_t>(field) << (8 * byte); };
  return mix(0, at_byte(op.code, 0) | at_byte(op.result.dtype, 1) | at_byte(op.result.rank, 2) |
                    at_byte(op.operands[0].is_scalar(), 3) | at_byte(op.operands[1].is_scalar(), 4) |
                    at_byte(op.axes, 5));
}

}  // namespace

inline int OpenWindow::hinted_slot(const Storage& storage) const {
  const std::vector<Storage*>& storages = batch_->storages;
  const std::uint32_t hint = storage.slot_hint.load(std::memory_order_relaxed);
  return hint < storages.size() && storages[hint] == &storage ? static_cast<int>(hint) : no_slot;
}

inline int OpenWindow::find_slot(const Storage& storage) const {
  if (const int slot = hinted_slot(storage); slot != no_slot) return slot;
  // Only another reader's claim can have replaced the hint.
  if ((storage.uses.load(std::memory_order_relaxed) & Storage::claim_bits) == 0) return no_slot;
  for (const int slot : borrowed_) {
    if (batch_->storages[slot] == &storage) return slot;
  }
  return no_slot;
}

[[gnu::always_inline]] inline int OpenWindow::add_slot(Storage& storage, bool exclusive) {
  ir::Window& window = batch_->window;
  const int slot = window.slot_count();
  window.slots.push_back({.bytes = static_cast<std::uint32_t>(window.integers.size())});
  window.integers.push_back(storage.bytes);
  batch_->storages.push_back(&storage);
  batch_->is_written.push_back(exclusive ? 1 : 0);
  claims_.push_back({.had_memory = storage.written});
  storage.slot_hint.store(slot, std::memory_order_relaxed);
  return slot;
}

int OpenWindow::claim(Use use, bool is_cleared) {
  Storage& storage = *use.storage;
  int slot = find_slot(storage);
  if (slot != no_slot && (is_exclusive(slot) || !use.writes)) return slot;
  if (pool_.promises().is_open(storage) || (storage.may_have_alias && !is_cleared)) return no_slot;

  const std::uint64_t own = slot == no_slot ? 0 : Storage::one_claim;
  const std::uint64_t added = Storage::one_claim - own + (use.writes ? Storage::exclusive : 0);
  std::uint64_t uses = storage.uses.load(std::memory_order_relaxed);
  do {
    if ((uses & Storage::exclusive) != 0 || (use.writes && (uses & Storage::claim_bits) != own))
      return no_slot;
  } while (!storage.uses.compare_exchange_weak(uses, uses + added, std::memory_order_acquire));

  if (slot == no_slot) {
    slot = borrowed_.emplace_back(add_slot(storage, use.writes));
    if (storage.written) unchecked_bytes_ += storage.weight();
  } else {
    batch_->is_written[slot] = 1;
  }
  if (use.writes) storage.written = true;
  return slot;
}

bool OpenWindow::blocks(Use use) const {
  const int slot = find_slot(*use.storage);
  return slot != no_slot && (use.writes || is_exclusive(slot));
}

bool OpenWindow::blocks_through_alias(Use use) const {
  return use.storage->may_have_alias &&
         pool_.aliases().any_of(*use.storage, [&](Storage& alias) { return blocks({&alias, use.writes}); });
}

inline int OpenWindow::slot_for(const TensorHandle& handle, bool writes) {
  Storage* storage = Storage::of(handle);
  if (const int slot = hinted_slot(*storage); slot != no_slot && !writes) return slot;
  return storage->pool == &pool_ ? claim({storage, writes}) : no_slot;
}

[[gnu::always_inline]] inline int OpenWindow::create_result(std::int64_t bytes) {
  if (supply_.empty()) pool_.refill(supply_);
  Storage& storage = *supply_.back();
  storage.bytes = bytes;
  const int slot = add_slot(storage, true);
  supply_.pop_back();
  storage.written = true;
  storage.uses.store(Storage::one_handle + Storage::one_claim + Storage::exclusive,
                     std::memory_order_relaxed);
  return slot;
}

inline bool OpenWindow::holds(LayoutPlace place, const Layout& layout) const {
  if (place.rank != layout.rank()) return false;
  const std::int64_t* recorded = &batch_->window.integers[place.data];
  std::int64_t difference = recorded[0] ^ layout.offset;
  for (int axis = 0; axis < place.rank; ++axis) {
    difference |=
        (recorded[1 + axis] ^ layout.sizes[axis]) | (recorded[1 + place.rank + axis] ^ layout.strides[axis]);
  }
  return difference == 0;
}

void OpenWindow::store_layout(const Layout& layout) {
  if (holds(last_layout_, layout)) return;
  std::vector<std::int64_t>& integers = batch_->window.integers;
  const auto start = static_cast<std::uint32_t>(integers.size());
  integers.push_back(layout.offset);
  for (const std::int64_t size : layout.sizes) integers.push_back(size);
  for (const std::int64_t stride : layout.strides) integers.push_back(stride);
  last_layout_ = {start, layout.rank()};
}

// Most views repeat the storage's last one, or the operand's before them, and then add no integers.
inline void OpenWindow::record_view(ir::OperandRecord& operand, int slot, DType dtype, const Layout& layout) {
  LayoutPlace& place = claims_[slot].layout;
  if (holds(place, layout)) {
    last_layout_ = place;
  } else {
    store_layout(layout);
    place = last_layout_;
  }
  operand = {place.data, static_cast<std::uint16_t>(slot), dtype, static_cast<std::uint8_t>(layout.rank())};
}

inline ir::OperandRecord OpenWindow::record_scalar(Scalar value, DType dtype) {
  std::vector<ir::Word>& scalars = batch_->window.scalars;
  scalars.push_back(ir::encode(value, dtype));
  return {.data = static_cast<std::uint32_t>(scalars.size() - 1), .dtype = dtype};
}

void OpenWindow::note_range() {
  std::vector<Batch::RangeStart>& ranges = batch_->ranges;
  if (peek_range() != (ranges.empty() ? nullptr : ranges.back().range.get())) {
    ranges.push_back({batch_->window.op_count(), current_range()});
  }
}

bool OpenWindow::try_append(const OperationIr& op, const ir::Signature& signature,
                            const Layout& result_layout, TensorHandle& result) {
  const ir::OpInfo& info = ir::info_of(op.code);
  std::array<int, 3> slots = {};
  for (int i = 0; i < info.arity; ++i) {
    if (op.inputs[i].is_tensor()) slots[i] = slot_for(op.inputs[i].tensor().handle(), false);
    if (slots[i] == no_slot) return false;
  }
  const int result_slot = op.destination != nullptr
                              ? slot_for(op.destination->handle(), true)
                              : create_result(signature.result_count * size_of(signature.result_dtype));
  if (result_slot == no_slot) return false;
  result =
      op.destination != nullptr ? op.destination->handle() : batch_->storages[result_slot]->adopt_handle();
  if (has_used_ranges()) note_range();

  // Filled where it lies: copying a record whose fields were just written one by one stalls the processor.
  ir::Window& window = batch_->window;
  ir::OpRecord& record = window.ops.emplace_back();
  record.code = op.code;
  if (info.kind != ir::OpKind::elementwise && info.kind != ir::OpKind::iota) {
    record.axes = static_cast<std::uint8_t>(op.axes);
    if (op.code == OpCode::contract && op.inputs[0].tensor().dtype() == DType::f32) {
      record.precision = op.precision;
    }
  }
  try {
    for (int i = 0; i < info.arity; ++i) {
      const Operand& input = op.inputs[i];
      if (input.is_tensor()) {
        record_view(record.operands[i], slots[i], input.tensor().dtype(), input.tensor().layout());
      } else {
        record.operands[i] = record_scalar(input.scalar(), signature.scalar_dtype(info, i));
      }
    }
    record_view(record.result, result_slot, signature.result_dtype, result_layout);
  } catch (const std::bad_alloc&) {
    window.ops.pop_back();
    throw;
  }
  if (op.destination == nullptr) {
    last_result_ = last_layout_;
    last_result_count_ = signature.result_count;
  }
  return true;
}

TensorHandle OpenWindow::try_append_alike(const OperationIr& op, const Tensor& model) {
  const auto slot_if_alike = [&](const Tensor& input) {
    return holds(last_result_, input.layout()) ? slot_for(input.handle(), false) : no_slot;
  };
  const auto& [first, second, absent] = op.inputs;
  const int model_slot = slot_if_alike(model);
  if (model_slot == no_slot) return {};
  const int second_slot =
      first.is_tensor() && second.is_tensor() ? slot_if_alike(second.tensor()) : model_slot;
  if (second_slot == no_slot) return {};

  const DType dtype = model.dtype();
  const auto view_of = [&](int slot) {
    return ir::OperandRecord{last_result_.data, static_cast<std::uint16_t>(slot), dtype,
                             static_cast<std::uint8_t>(last_result_.rank)};
  };
  const auto record_of = [&](const Operand& input, int slot) {
    if (input.is_tensor()) return view_of(slot);
    return input.is_scalar() ? record_scalar(input.scalar(), dtype) : ir::OperandRecord();
  };
  const ir::OperandRecord left = record_of(first, model_slot);
  const ir::OperandRecord right = record_of(second, second_slot);
  const int slot = create_result(last_result_count_ * size_of(dtype));
  TensorHandle result = batch_->storages[slot]->adopt_handle();
  claims_[slot].layout = last_result_;
  if (has_used_ranges()) note_range();
  ir::OpRecord& record = batch_->window.ops.emplace_back();
  record.code = op.code;
  record.operands[0] = left;
  record.operands[1] = right;
  record.result = view_of(slot);
  return result;
}

void OpenWindow::append(const Batch& taped, std::span<Storage*> storages, const Patch& patch) {
  ir::Window& window = batch_->window;
  std::vector<std::uint16_t> slots(storages.size());
  for (int slot = 0; slot < std::ssize(storages); ++slot) {
    if (storages[slot] != nullptr) {
      slots[slot] = find_slot(*storages[slot]);
      continue;
    }
    slots[slot] = create_result(taped.window.bytes_of(slot));
    storages[slot] = batch_->storages.back();
    storages[slot]->uses.store(claim_of(slots[slot]), std::memory_order_relaxed);
  }
  const std::size_t first_integer = window.integers.size();
  const std::size_t first_scalar = window.scalars.size();
  window.integers.insert(window.integers.end(), taped.window.integers.begin(), taped.window.integers.end());
  window.scalars.insert(window.scalars.end(), taped.window.scalars.begin(), taped.window.scalars.end());
  patch(std::span(window.integers).subspan(first_integer), std::span(window.scalars).subspan(first_scalar));

  const int first_op = window.op_count();
  window.ops.insert(window.ops.end(), taped.window.ops.begin(), taped.window.ops.end());
  const auto renumber = [&](ir::OperandRecord& operand) {
    operand.data += operand.is_scalar() ? first_scalar : first_integer;
    if (!operand.is_scalar()) operand.slot = slots[operand.slot];
  };
  for (ir::OpRecord& op : std::span(window.ops).subspan(first_op)) {
    std::for_each_n(op.operands.begin(), op.info().arity, renumber);
    renumber(op.result);
  }

  if (has_used_ranges()) batch_->ranges.push_back({first_op, current_range()});
  for (const auto& [op, range] : taped.ranges)
    batch_->ranges.push_back({first_op + op, range ? range : current_range()});
  for (Batch::Alternative alternative : taped.alternatives) {
    alternative.begin += first_op;
    alternative.end += first_op;
    for (Use& use : alternative.uses) use.storage = storages[taped.slot_of(use.storage)];
    batch_->alternatives.push_back(std::move(alternative));
  }
}

std::int64_t OpenWindow::retained_bytes() const {
  std::int64_t retained = 0;
  for (const int slot : borrowed_) {
    const Storage& storage = *batch_->storages[slot];
    if (claims_[slot].had_memory && !storage.has_handle()) retained += storage.weight();
  }
  return retained;
}

bool OpenWindow::has_reached_bound() {
  const std::vector<ir::OpRecord>& ops = batch_->window.ops;
  if (std::ssize(ops) >= CutFinder::span) {
    for (; scored_ops_ < std::ssize(ops); ++scored_ops_) {
      const ir::OpRecord& op = ops[scored_ops_];
      cut_by_ops_ =
          cuts_.ends_window(fingerprint(op), op.code == OpCode::contract, batch_->window.swells(op));
    }
    if (cut_by_ops_) return true;
  }
  if (unchecked_bytes_ < retention_check_bytes) return false;
  unchecked_bytes_ = 0;
  return retained_bytes() >= max_retained_bytes;
}

bool OpenWindow::should_close_before(const OperationIr& product) {
  const auto is_new_weight = [&](int input) {
    return is_weight(product, input) &&
           find_slot(*Storage::of(product.inputs[input].tensor().handle())) == no_slot;
  };
  return pool_.device().type == DeviceType::cpu && (is_new_weight(0) || is_new_weight(1)) &&
         head_start_.cuts_before_weight(batch_->window);
}

bool OpenWindow::has_room_for(const ir::Window& more) const {
  constexpr int slots_of_an_op = 4;
  const ir::Window& window = batch_->window;
  return window.ops.empty() ||
         std::max(window.op_count() + more.op_count(), window.slot_count() + more.slot_count()) <
             ir::OperandRecord::scalar_slot - (slots_of_an_op * CutFinder::max_ops);
}

bool OpenWindow::would_free_memory() const {
  std::int64_t gain = retained_bytes();
  for (int slot = 0; gain > 0 && slot < batch_->window.slot_count(); ++slot) {
    const Storage& storage = *batch_->storages[slot];
    if (!claims_[slot].had_memory && storage.has_handle()) gain -= storage.weight();
  }
  return gain > 0;
}

inline ir::SlotRecord OpenWindow::final_record(int slot) const {
  const Storage& storage = *batch_->storages[slot];
  const bool is_alone = storage.uses.load(std::memory_order_acquire) % Storage::one_batch == claim_of(slot);
  const ir::Fate unpinned = is_alone ? ir::Fate::dies : ir::Fate::lives;
  return {batch_->window.slots[slot].bytes, storage.pinned ? ir::Fate::pinned : unpinned,
          !claims_[slot].had_memory && !storage.pinned};
}

Batch OpenWindow::snapshot() const {
  Batch copy = *batch_;
  for (int slot = 0; slot < copy.window.slot_count(); ++slot) copy.window.slots[slot] = final_record(slot);
  return copy;
}

void OpenWindow::release_claims() {
  for (int slot = 0; slot < batch_->window.slot_count(); ++slot) {
    const ir::SlotRecord record = batch_->window.slots[slot] = final_record(slot);
    // The claim on one that dies is never given up, which keeps it from the pool until this batch retires.
    if (record.fate == ir::Fate::dies) continue;
    batch_->has_pinned_slot |= record.fate == ir::Fate::pinned;
    Storage& storage = *batch_->storages[slot];
    if (is_exclusive(slot)) storage.open_writes.fetch_add(1, std::memory_order_relaxed);
    storage.uses.fetch_add(Storage::one_batch - claim_of(slot), std::memory_order_release);
  }
}

Ticket OpenWindow::close(Dispatcher& dispatcher) {
  // Whoever claims one of these storages next must come after this batch.
  const Ticket ticket = dispatcher.push(batch_, [this] { release_claims(); });
  start_next();
  return ticket;
}

void OpenWindow::abandon() {
  for (int slot = 0; slot < batch_->window.slot_count(); ++slot) {
    Storage* storage = batch_->storages[slot];
    if (storage->drop(claim_of(slot))) pool_.recycle({&storage, 1});
  }
  batch_->storages.clear();
  batch_->is_written.clear();
  batch_->window.clear();
  start_next();
}

void OpenWindow::close(Tape& tape) {
  const auto not_replayed =
      std::make_shared<Fault>(Fault{"the tensor was captured, and its graph has not been replayed"});
  const int slot_count = batch_->window.slot_count();
  TapedWindow taped = {std::make_unique<Batch>()};
  taped.handles.reserve(slot_count);
  taped.outputs.reserve(slot_count);
  TapedWindow& kept = tape.windows.emplace_back(std::move(taped));

  std::vector<ir::SlotRecord>& slots = batch_->window.slots;
  for (const int slot : borrowed_) slots[slot].fate = ir::Fate::pinned;
  for (int slot = 0; slot < slot_count; ++slot) {
    Storage& storage = *batch_->storages[slot];
    const std::uint64_t uses = storage.uses.load(std::memory_order_acquire);
    if (!claims_[slot].had_memory && uses == claim_of(slot)) {
      slots[slot].fate = ir::Fate::dies;
      slots[slot].is_new = 1;
    } else if (!claims_[slot].had_memory && is_exclusive(slot) && uses < Storage::one_batch) {
      kept.outputs.push_back(slot);
      storage.contents.fault = not_replayed;  // No batch has it, so the server is not looking.
    }
    storage.uses.fetch_add(Storage::one_handle - claim_of(slot), std::memory_order_release);
    kept.handles.push_back(storage.adopt_handle());
  }
  kept.batch.swap(batch_);
  start_next();
}

void OpenWindow::start_next() {
  ++serial_;
  claims_.clear();
  borrowed_.clear();
  last_layout_ = {};
  last_result_ = {};
  unchecked_bytes_ = 0;
  scored_ops_ = 0;
  head_start_.reset();
  if (!std::exchange(cut_by_ops_, false)) cuts_.reset();
}

}  // namespace frit::streams
