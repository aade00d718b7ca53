#include "fusion/pieces.h"

#include <algorithm>
#include <bit>

#include "support/hash.h"

namespace frit::fusion {
namespace {

/// More than the first steps of a large model bring, whose windows are worth planning whole.
constexpr std::int64_t tolerated_new_ops = 1 << 15;
constexpr std::size_t max_remembered_windows = 1024;
constexpr unsigned sampling_period = 7;

constexpr int max_piece_ops = 64;

/// Of the ops and their wiring, and of what a plan's guards most often ask: which sizes and strides are 1.
/// The terms do not wait for each other, which keeps it cheap beside registering the ops.
std::uint64_t hash_of(const ir::Window& window) {
  std::uint64_t hash = 0;
  std::uint64_t weight = 1;
  for (const ir::OpRecord& op : window.ops) {
    const auto bits = [](const ir::OperandRecord& operand) { return std::bit_cast<std::uint64_t>(operand); };
    hash += (bits(op.result) + (3 * bits(op.operands[0])) + (9 * bits(op.operands[1])) +
             static_cast<std::uint64_t>(op.code)) *
            (weight += 0x9e3779b97f4a7c16);
  }
  for (const std::int64_t integer : window.integers) {
    ++weight;
    if (integer == 1) hash += mix(0, weight);
  }
  return hash;
}

template <class Visit>
void for_each_view(const ir::OpRecord& op, const Visit& visit) {
  for (const ir::OperandRecord& input : op.inputs()) {
    if (!input.is_scalar()) visit(input);
  }
  visit(op.result);
}

}  // namespace

bool Novelty::calls_for_pieces(const ir::Window& window) {
  // While all is regular, a sample is enough to notice a change.
  if (balance_ == 0 && ++unsampled_ % sampling_period != 0) return false;
  if (seen_.size() == max_remembered_windows) seen_.clear();
  const bool is_new = seen_.insert(hash_of(window)).second;
  balance_ = std::clamp<std::int64_t>(balance_ + (is_new ? window.op_count() : -window.op_count()), 0,
                                      tolerated_new_ops);
  is_irregular_ = balance_ == tolerated_new_ops || (is_irregular_ && balance_ > 0);
  return is_irregular_;
}

Pieces::Pieces(const ir::Window& whole) : whole_(whole), lives_(whole.slots.size()) {
  std::vector<bool> is_needed;
  for (const ir::SlotRecord& slot : whole.slots) is_needed.push_back(slot.fate != ir::Fate::dies);
  for (int op = whole.op_count() - 1; op >= 0; --op) {
    if (!is_needed[whole.ops[op].result.slot]) continue;
    live_ops_.push_back(op);
    for_each_view(whole.ops[op], [&](const ir::OperandRecord& view) { is_needed[view.slot] = true; });
  }
  std::ranges::reverse(live_ops_);
  for (int op = 0; op < std::ssize(live_ops_); ++op) {
    for_each_view(whole.ops[live_ops_[op]], [&](const ir::OperandRecord& view) {
      Life& life = lives_[view.slot];
      if (life.first_op < 0) life.first_op = op;
      life.last_op = op;
    });
    Life& result = lives_[whole.ops[live_ops_[op]].result.slot];
    if (result.first_write < 0) result.first_write = op;
  }
}

int Pieces::end_of_piece() const {
  int end = next_op_;
  for (int least_end = end + 1; end < std::ssize(live_ops_); ++end) {
    if (end >= least_end && (end - next_op_ >= max_piece_ops || starts_piece(end))) break;
    if (whole_.swells(whole_.ops[live_ops_[end]])) least_end = end + ir::Window::ops_to_shrink;
  }
  return end;
}

// The cuts follow from the ops around them, so they fall alike in each round of a loop, and they fall where
// little would have fused: before a product, and between a write to part of a tensor and an unrelated op.
bool Pieces::starts_piece(int op) const {
  const ir::OpRecord& record = whole_.ops[live_ops_[op]];
  if (record.code == OpCode::contract) return true;
  const auto is_from_this_piece = [&](const ir::OperandRecord& input) {
    const int written = input.is_scalar() ? -1 : lives_[input.slot].first_write;
    return written >= next_op_ && written < op;
  };
  return !whole_.overwrites_storage(whole_.ops[live_ops_[op - 1]]) &&
         std::ranges::none_of(record.inputs(), is_from_this_piece);
}

void Pieces::take(ir::Window& piece) {
  for (const int slot : slots_) lives_[slot].slot_in_piece = -1;
  slots_.clear();
  layouts_.clear();
  piece.clear();
  const int end = end_of_piece();
  for (const int op : std::span(live_ops_).subspan(next_op_, end - next_op_)) {
    ir::OpRecord record = whole_.ops[op];
    for (int i = 0; i < record.info().arity; ++i)
      record.operands[i] = renumber(record.operands[i], piece, end);
    record.result = renumber(record.result, piece, end);
    piece.ops.push_back(record);
    piece.numbers.push_back(whole_.number_of(op));
  }
  next_op_ = end;
}

ir::OperandRecord Pieces::renumber(ir::OperandRecord operand, ir::Window& piece, int end) {
  if (operand.is_scalar()) {
    piece.scalars.push_back(whole_.scalars[std::exchange(operand.data, piece.scalars.size())]);
    return operand;
  }
  Life& life = lives_[operand.slot];
  if (life.slot_in_piece < 0) {
    life.slot_in_piece = piece.slot_count();
    slots_.push_back(operand.slot);
    ir::SlotRecord& slot = piece.slots.emplace_back(whole_.slots[operand.slot]);
    if (slot.fate == ir::Fate::dies && life.last_op >= end) slot.fate = ir::Fate::lives;
    if (slot.fate != ir::Fate::dies || life.first_op < next_op_) slot.is_new = 0;
    piece.integers.push_back(whole_.integers[std::exchange(slot.bytes, piece.integers.size())]);
  }
  operand.slot = static_cast<std::uint16_t>(life.slot_in_piece);

  auto layout = std::ranges::find(layouts_, operand.data, [](const auto& places) { return places.first; });
  if (layout == layouts_.end()) {
    layout = layouts_.emplace(layout, operand.data, piece.integers.size());
    const auto integers = std::span(whole_.integers).subspan(operand.data, 1 + (2 * operand.rank));
    piece.integers.insert(piece.integers.end(), integers.begin(), integers.end());
  }
  operand.data = layout->second;
  return operand;
}

}  // namespace frit::fusion
