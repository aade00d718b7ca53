// A scan or a scatter takes each column in order, which leaves a GPU idle unless the columns are many.
//
// Threads can share the row of a scan. A scatter of integers gives the same in any order, so it becomes
// atomic. Any other scatter has its indices sorted first: the writes to each element then form a run, which
// one thread takes in the order of the program, and so a float sum has the bits that it has on the CPU.

#include <algorithm>
#include <limits>

#include "fusion/lower/lower.h"
#include "ir/slices.h"

namespace frit::fusion {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

/// A shorter axis takes less time than a launch.
constexpr int min_length = 17;

bool is_better_in_teams(const Draft& draft, const ir::Instruction& scan, const ir::Target& target) {
  // A part's own product may overflow where the running one does not.
  if (scan.op == OpCode::multiply && is_float(scan.dtype)) return false;
  const auto runs_along_it = [](const Reference& reference) {
    return reference.kind == Reference::Kind::store && reference.at.strides.back() == 1;
  };
  return std::ranges::any_of(draft.references, runs_along_it) ||
         draft.space.count(draft.space.outer()) < target.parallel_columns / 16;
}

bool can_be_atomic(const ir::Instruction& store, const ir::Target& target) {
  const bool fits = size_of(store.dtype) == 4 || (size_of(store.dtype) == 8 && target.has_64_bit_atomics);
  return fits && is_integer(store.dtype) && store.op != OpCode::cast && store.op != OpCode::multiply;
}

std::vector<Draft> sort_by_index(Draft scatter, ValueId store, const ir::Target& target, Dataflow& flow) {
  const std::vector<ir::Instruction>& code = scatter.kernel.code;
  const ValueId index = code[code[store].inputs[1]].inputs[0];  // As it is checked, and not yet scaled.
  const Size extent = scatter.scalars[code[code[index].inputs[1]].slot].value;
  const DType dtype = extent <= std::numeric_limits<std::uint32_t>::max() ? DType::u32 : DType::u64;
  const Space& space = scatter.space;
  const AxisMask axes = ir::varying_axes(scatter.kernel)[index] | space.inner;
  const auto list = [&](DType of) {
    return Reference{Reference::Kind::store, flow.add_buffer(space.count(axes) * size_of(of)), of,
                     space.row_major(axes)};
  };
  const Reference indices = list(dtype);
  const Reference sorted = list(dtype);
  const Reference order = list(DType::i64);

  Draft listing = scatter;
  listing.reason = "a sort reads and writes memory";
  const ValueId key = listing.cast(index, dtype);
  listing.keep_stores(
      std::array{listing.access({.step = Step::store, .inputs = {key, no_value, no_value}}, indices)});
  listing.space.inner = 0;
  listing.select(list_axes(axes));
  arrange_axes(listing, Cluster::Kind::open);

  const Space rows = {{space.count(axes & space.outer()), space.count(space.inner)}, 0b10};
  const auto in_rows = [&](Reference reference) {
    reference.at = rows.row_major(rows.all());
    return reference;
  };
  std::vector<Draft> drafts = draft_sort(
      {rows, rows.extents[1], in_rows(indices), in_rows(order), in_rows(sorted)}, listing, target, flow);
  drafts.insert(drafts.begin(), std::move(listing));

  const auto load = [&](Reference reference) {
    reference.kind = Reference::Kind::load;
    reference.is_irregular = true;
    return scatter.access({.step = Step::load}, reference);
  };
  scatter.kernel.loop = {.order = load(order), .sorted_index = load(sorted)};
  scatter.seal();
  drafts.push_back(std::move(scatter));
  return drafts;
}

}  // namespace

std::vector<Draft> spread_sequence(Draft draft, const ir::Target& target, Dataflow& flow) {
  if (!target.shares_sequences || draft.space.count(draft.space.inner) < min_length)
    return {std::move(draft)};
  const std::vector<ir::Instruction>& code = draft.kernel.code;
  if (const auto scan = std::ranges::find(code, Step::scan, &ir::Instruction::step); scan != code.end()) {
    if (is_better_in_teams(draft, *scan, target)) draft.kernel.form = ir::Form::rows;
    return {std::move(draft)};
  }

  // No thread would be the one to store a value of the whole column.
  const std::vector<AxisMask> varies = ir::varying_axes(draft.kernel);
  const auto is_of_a_column = [&](ValueId id) { return varies[id] != draft.space.all(); };
  if (draft.space.count(draft.space.outer()) >= target.parallel_columns / 2 ||
      std::ranges::any_of(ir::stores_of(draft.kernel), is_of_a_column)) {
    return {std::move(draft)};
  }
  const auto store = std::ranges::find_if(code, &ir::Instruction::is_scatter);
  if (!can_be_atomic(*store, target)) {
    const auto id = static_cast<ValueId>(store - code.begin());
    return sort_by_index(std::move(draft), id, target, flow);
  }
  draft.space.inner = 0;
  const auto is_regular = [](const Reference& each) {
    return each.is_memory() && each.at.broadcast_axes() == 0;
  };
  if (const auto lead = std::ranges::find_if(draft.references, is_regular); lead != draft.references.end())
    draft.select(draft.space.by_stride(draft.space.all(), lead->at));
  draft.kernel.form = ir::Form::map;
  draft.seal();
  return {std::move(draft)};
}

}  // namespace frit::fusion
