// A reduction with few or long rows cannot keep a device busy. That is mended by reducing parts of each row
// on their own, and then the parts. The number of parts follows from the sizes alone, so the result does not
// depend on how threads are scheduled.

#include <algorithm>

#include "fusion/lower/draft.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

constexpr std::int64_t max_row_part = 1 << 16;
constexpr std::int64_t max_column_part = 1 << 10;

bool can_split(const Draft& draft) {
  const ir::Kernel& kernel = draft.kernel;
  const auto is_sequential = [](const ir::Instruction& instruction) {
    return instruction.step == Step::scan ||
           (instruction.step == Step::store && instruction.inputs[1] != no_value);
  };
  return (kernel.form == ir::Form::rows || kernel.form == ir::Form::columns) &&
         std::ranges::none_of(kernel.code, is_sequential) && ir::first_reduction(kernel) != no_value &&
         ir::order_stages(kernel, false).passes.size() == 1;
}

Size wanted_parts(const Draft& draft, const ir::Target& target) {
  const Space& space = draft.space;
  const bool is_rows = draft.kernel.form == ir::Form::rows;
  const Size row = space.count(space.inner);
  const Size wanted =
      ceil_divide(is_rows ? target.parallel_rows : target.parallel_columns, space.count(space.outer()));
  const Size affordable = row / (is_rows ? target.min_row_part : target.min_column_part);
  return max(min(wanted, affordable), ceil_divide(row, is_rows ? max_row_part : max_column_part));
}

/// Copies values of one draft into another, each with all that it needs.
class Copier {
 public:
  Copier(const Draft& from, Draft& to) : from_(from), to_(to), copies_(from.kernel.code.size(), no_value) {}

  void substitute(ValueId original, ValueId value) { copies_[original] = value; }

  ValueId copy(ValueId original) {
    if (original == no_value) return no_value;
    if (copies_[original] != no_value) return copies_[original];
    ir::Instruction instruction = from_.kernel.code[original];
    for (ValueId& input : instruction.inputs) input = copy(input);
    if (instruction.step == Step::scalar) {
      return copies_[original] = to_.scalar(instruction.dtype, from_.scalars[instruction.slot]);
    }
    if (instruction.has_access()) {
      return copies_[original] = to_.access(instruction, from_.references[instruction.slot]);
    }
    return copies_[original] = to_.kernel.append(instruction);
  }

 private:
  const Draft& from_;
  Draft& to_;
  std::vector<ValueId> copies_;
};

}  // namespace

std::vector<Draft> split_reduction(Draft draft, const ir::Target& target, std::vector<Buffer>& buffers) {
  Size wanted = can_split(draft) ? wanted_parts(draft, target) : 1;
  if (wanted == 1) return {std::move(draft)};

  // Inner axes that are too short to give that many parts become parallel whole. The next one is cut.
  int axis = draft.kernel.outer_rank;
  for (; axis + 1 < draft.space.rank() && draft.space.extents[axis] < wanted; ++axis) {
    wanted = ceil_divide(wanted, draft.space.extents[axis]);
  }
  const Size whole = draft.space.extents[axis];
  const Size extent = ceil_divide(whole, wanted);
  const Size parts = ceil_divide(whole, extent);
  const std::vector<AxisMask> varies = ir::varying_axes(draft.kernel);
  const AxisMask outer = draft.space.outer();
  draft.space.split(axis, extent, draft.affines());
  draft.space.extents[axis] = parts;
  const AxisMask leading = low_bits(axis) & ~outer;
  const AxisMask of_parts = leading | (1U << axis);
  const Size row_count = draft.space.count(outer);
  Affine partial_results = draft.space.row_major(outer);
  for (const int part : list_axes(of_parts)) {
    partial_results.strides[part] = draft.space.row_major(of_parts).strides[part] * row_count;
  }

  Draft first = {.space = draft.space,
                 .ragged_extent = whole - ((parts - 1) * extent),
                 .ops = draft.ops,
                 .reason = "it reduces parts of each row, which the next kernel combines"};
  Draft second = {.space = draft.space, .ops = draft.ops, .reason = draft.reason};
  Copier to_first(draft, first);
  Copier to_second(draft, second);
  for (ValueId id = 0; id < static_cast<ValueId>(draft.kernel.code.size()); ++id) {
    ir::Instruction instruction = draft.kernel.code[id];
    if (instruction.step == Step::store) ((varies[id] & ~outer) != 0 ? to_first : to_second).copy(id);
    if (instruction.step != Step::reduce) continue;
    const auto buffer = static_cast<BufferId>(buffers.size());
    buffers.push_back({draft.space.count(of_parts) * row_count * size_of(instruction.dtype)});
    first.access({.step = Step::store, .inputs = {to_first.copy(id), no_value, no_value}},
                 {Reference::Kind::store, buffer, instruction.dtype, partial_results});
    instruction.inputs[0] = second.access(
        {.step = Step::load}, {Reference::Kind::load, buffer, instruction.dtype, partial_results});
    to_second.substitute(id, second.kernel.append(instruction));
  }

  first.space.inner &= ~of_parts;
  first.space.select(AxisList{axis} + list_axes(leading) + list_axes(outer) + list_axes(first.space.inner),
                     first.affines());
  first.kernel.form = draft.kernel.form;
  first.kernel.ragged = true;
  first.seal();
  second.space.select(list_axes(outer | of_parts), second.affines());
  arrange_axes(second, Cluster::Kind::open);
  return {std::move(first), std::move(second)};
}

}  // namespace frit::fusion
