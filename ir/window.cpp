#include "ir/window.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace frit::ir {

Layout Window::layout_of(const OperandRecord& view) const {
  Layout layout;
  if (view.is_scalar()) return layout;
  layout.offset = integers[view.data];
  for (int axis = 0; axis < view.rank; ++axis) {
    layout.sizes.push_back(integers[view.size_at(axis)]);
    layout.strides.push_back(integers[view.stride_at(axis)]);
  }
  return layout;
}

void Window::mark_interleaved(int slot, const Interleaving& interleaving) {
  interleaved.push_back(
      {static_cast<std::uint32_t>(integers.size()), static_cast<std::uint16_t>(slot), interleaving.dtype});
  integers.insert(integers.end(), {interleaving.channels, interleaving.area});
}

bool Window::overwrites_storage(const OpRecord& op) const {
  // A destination never overlaps itself, so its size tells.
  return op.info().kind != OpKind::scatter &&
         layout_of(op.result).element_count() * size_of(op.result.dtype) == bytes_of(op.result.slot);
}

bool Window::swells(const OpRecord& op) const {
  constexpr std::int64_t large = 1 << 18;
  if (op.code != OpCode::contract) return false;
  const auto count = [&](const OperandRecord& view) {
    return view.is_scalar() ? 1 : layout_of(view).element_count();
  };
  return count(op.result) > large &&
         count(op.result) / 4 > std::max(count(op.operands[0]), count(op.operands[1]));
}

Window Window::select(std::span<const int> chosen) const {
  Window selection = {{}, slots, integers, scalars};
  for (SlotRecord& slot : selection.slots) slot.is_new = 0;  // The other ops may run first.
  for (const int op : chosen) {
    selection.ops.push_back(ops[op]);
    selection.numbers.push_back(number_of(op));
  }
  return selection;
}

Window Window::part(int begin, int end) const {
  std::vector<int> range(end - begin);
  std::iota(range.begin(), range.end(), begin);
  Window part = select(range);
  const auto keep = [&](const OperandRecord& operand) {
    if (!operand.is_scalar() && slots[operand.slot].fate == Fate::dies) {
      part.slots[operand.slot].fate = Fate::lives;
    }
  };
  for (const OpRecord& later : std::span(ops).subspan(end)) {
    keep(later.result);
    for (const OperandRecord& input : later.inputs()) keep(input);
  }
  return part;
}

int Window::cheapest_cut() const {
  constexpr double negligible_bytes = 1 << 16;
  std::vector<double> change(ops.size() + 1);  // in the bytes that cross, from one cut to the next
  std::vector<int> needed_until(slots.size(), -1);
  for (int op = 0; op < op_count(); ++op) {
    for (const OperandRecord& input : ops[op].inputs()) {
      if (input.is_scalar() || needed_until[input.slot] < 0) continue;
      change[needed_until[input.slot] + 1] += static_cast<double>(bytes_of(input.slot));
      change[op + 1] -= static_cast<double>(bytes_of(input.slot));
      needed_until[input.slot] = op;
    }
    const int result = ops[op].result.slot;
    if (slots[result].fate == Fate::dies && needed_until[result] < 0) needed_until[result] = op;
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  const auto badness = [&](int cut) {
    return std::pair(std::max(change[cut], negligible_bytes), std::abs((2 * cut) - op_count()));
  };
  int best = 1;
  for (int cut = 2; cut < op_count(); ++cut) {
    if (badness(cut) < badness(best)) best = cut;
  }
  return best;
}

void Window::clear() {
  ops.clear();
  slots.clear();
  integers.clear();
  scalars.clear();
  numbers.clear();
  interleaved.clear();
  is_cut_short = false;
}

}  // namespace frit::ir
