// A fold with few or long rows cannot keep a device busy, as with a sum of everything, attention for one
// query, or the gradient of a weight. That is mended by folding chunks of each row on their own, and then the
// chunks. Their number follows from the sizes alone, so the result does not depend on how threads are
// scheduled.

#include <algorithm>
#include <map>
#include <optional>

#include "fusion/lower/lower.h"
#include "ir/chain.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

using ir::Form;
using ir::no_value;
using ir::Step;
using ir::ValueId;

constexpr std::int64_t max_row_chunk = 1 << 16;
constexpr std::int64_t max_column_chunk = 1 << 10;
/// Of several axes.
constexpr std::int64_t max_depth_chunk = 1 << 29;

bool can_split(const ir::Kernel& kernel) {
  if (kernel.form == Form::contraction) return kernel.tile.rows != 0;
  if (kernel.form != Form::rows && kernel.form != Form::columns) return kernel.form == Form::chain;
  const auto is_sequential = [](const ir::Instruction& step) {
    return step.step == Step::scan || step.is_scatter();
  };
  return std::ranges::none_of(kernel.code, is_sequential) && ir::first_reduction(kernel) != no_value &&
         ir::order_stages(kernel, false).passes.size() == 1;
}

/// The axes that may be cut into chunks.
AxisMask loop_axes(const ir::Kernel& kernel) {
  return kernel.form == Form::chain ? 1U << kernel.outer_rank : kernel.inner_axes();
}

Size wanted_chunks(const Draft& draft, const ir::Target& target) {
  const Space& space = draft.space;
  const Size row = space.count(loop_axes(draft.kernel));
  const auto count = [&](Size rows, std::int64_t wanted_rows, std::int64_t shortest, std::int64_t longest) {
    return max(min(ceil_divide(wanted_rows, rows), row / shortest), ceil_divide(row, longest));
  };
  const Size outer = space.count(space.outer());
  if (draft.kernel.form == Form::rows)
    return count(outer, target.parallel_rows, target.min_row_chunk, max_row_chunk);
  if (draft.kernel.form == Form::columns) {
    return count(outer, target.parallel_columns, target.min_column_chunk, max_column_chunk);
  }
  if (draft.kernel.form == Form::contraction) {
    // Once the device is full, more blocks would gain less than their partial sums cost.
    const Size tiles = count_tiles(draft);
    const Size wanted = tiles >= target.parallel_tiles
                            ? 1
                            : min(2 * target.parallel_tiles / tiles, most_depth_chunks(draft, target));
    return draft.kernel.inner_rank == 1 ? wanted : max(wanted, ceil_divide(row, max_depth_chunk));
  }
  const int axis = ir::Chain(draft.kernel).row_axis;
  if (axis == ir::Chain::no_axis)
    return count(outer, target.parallel_flat_chains, target.min_chain_chunk, max_row_chunk);
  // With all the rows to itself, even a short chunk is much work.
  if (has_bit(space.inner, axis))
    return count(outer, target.parallel_rows, 4 * ir::Chain::least_tile, max_row_chunk);
  const Size tiles = space.count(low_bits(axis)) * ceil_divide(space.extents[axis], ir::Chain::least_tile);
  return count(tiles, target.parallel_rows, target.min_chain_chunk, max_row_chunk);
}

class Splitter {
 public:
  /// Cuts `axis` into chunks of `extent`. The inner axes before it become parallel whole.
  Splitter(Draft draft, int axis, Size extent, Dataflow& flow)
      : draft_(std::move(draft)),
        axis_(axis),
        whole_(draft_.space.extents[axis]),
        outer_(draft_.space.outer()),
        of_chunks_(low_bits(axis + 1) & ~outer_) {
    const AxisMask loop = loop_axes(draft_.kernel);
    const auto renumbered = [&](AxisMask mask) {
      return (mask & low_bits(axis)) | ((mask & ~low_bits(axis)) << 1);
    };
    const std::vector<AxisMask> varies = ir::varying_axes(draft_.kernel);
    draft_.split(axis, extent);
    draft_.space.extents[axis] = ceil_divide(whole_, extent);
    for (ValueId id = 0; id < draft_.kernel.value_count(); ++id) {
      const ir::Instruction& step = draft_.kernel.code[id];
      if (step.step == Step::store) {
        ((varies[id] & loop) != 0 ? early_stores_ : late_stores_[renumbered(varies[id]) | outer_])
            .push_back(id);
      } else if (step.reduces() && (varies[id] & loop) == 0) {
        partials_.emplace(id, place_for(renumbered(varies[id]), step.dtype, flow));
      }
    }
  }

  /// `is_even` promises that the last chunk is whole.
  std::vector<Draft> run(bool is_even = false) const {
    std::vector<Draft> drafts = {fold_chunks(is_even)};
    for (const auto& [axes, stores] : late_stores_) drafts.push_back(combine_chunks(axes, stores));
    return drafts;
  }

 private:
  /// Where the chunks' results of a fold go.
  Reference place_for(AxisMask axes, DType dtype, Dataflow& flow) const {
    const Space& space = draft_.space;
    Affine at = space.row_major(axes);
    for (const int axis : list_axes(of_chunks_)) {
      at.strides[axis] = space.row_major(of_chunks_).strides[axis] * space.count(axes);
    }
    return {Reference::Kind::store, flow.add_buffer(space.count(axes | of_chunks_) * size_of(dtype)), dtype,
            at};
  }

  Draft fold_chunks(bool is_even) const {
    Draft first = draft_;
    first.reason = "it folds chunks of each row, which a later kernel combines";
    ir::Values stores = early_stores_;
    for (const auto& [fold, place] : partials_) {
      stores.push_back(first.access({.step = Step::store, .inputs = {fold, no_value, no_value}}, place));
    }
    Affine left = {whole_, Sizes(first.space.rank(), 0)};
    left.strides[axis_] = 0 - first.space.extents[axis_ + 1];
    if (!is_even)
      first.kernel.loop.end =
          first.access({.step = Step::position}, {Reference::Kind::position, none, DType::i64, left});
    first.keep_stores(stores);
    first.space.inner &= ~of_chunks_;
    first.select(AxisList{axis_} + list_axes(of_chunks_ & low_bits(axis_)) + list_axes(outer_) +
                 list_axes(first.space.inner));
    first.seal();
    return first;
  }

  /// The code runs again with the chunks as the tiles of its loop, all at once. So a sum's decay is that from
  /// each chunk's own statistics to the final ones.
  Draft combine_chunks(AxisMask axes, const ir::Values& stores) const {
    Draft second = draft_;
    second.kernel = {};
    ir::Values copies;
    std::map<ValueId, ValueId> of_one_chunk;
    for (ValueId id = 0; id < draft_.kernel.value_count(); ++id) {
      ir::Instruction step = draft_.kernel.code[id];
      const ValueId fold = step.inputs[0];
      for (ValueId& input : step.inputs) input = input == no_value ? input : copies[input];
      if (step.step == Step::running || step.step == Step::previous) {
        copies.push_back(step.step == Step::running ? copies[fold] : of_one_chunk.at(fold));
        continue;
      }
      if (partials_.contains(id)) {
        Reference partial = partials_.at(id);
        partial.kind = Reference::Kind::load;
        ValueId term = of_one_chunk[id] = second.access({.step = Step::load}, partial);
        const ValueId decay = step.inputs[ir::Instruction::decay];
        if (decay != no_value) term = second.compute(OpCode::multiply, term, decay);
        step = {
            .step = Step::reduce, .op = step.op, .dtype = step.dtype, .inputs = {term, no_value, no_value}};
      }
      copies.push_back(second.kernel.append(step));
    }
    ir::Values kept;
    for (const ValueId store : stores) kept.push_back(copies[store]);
    second.keep_stores(kept);
    second.space.inner = of_chunks_;
    second.select(list_axes(axes) + list_axes(of_chunks_));
    arrange_axes(second, Cluster::Kind::open);
    return second;
  }

  Draft draft_;
  int axis_;
  Size whole_;
  AxisMask outer_;
  AxisMask of_chunks_;
  std::map<ValueId, Reference> partials_;  ///< For each fold along the loop.
  ir::Values early_stores_;                ///< They vary along the loop.
  /// By their axes. Those with the fewest come last, since they may overwrite what the others load.
  std::map<AxisMask, ir::Values, std::greater<>> late_stores_;
};

/// The axis and the extent of the longest even chunks that are small enough to be sliding windows. The
/// gradient of a depthwise weight then takes all its taps in one pass.
std::optional<std::pair<int, Size>> chunks_as_windows(const Draft& draft, int max_points) {
  const Space& space = draft.space;
  if (max_points == 0 || !folds_a_window(draft) || space.count(space.inner) <= max_points)
    return std::nullopt;
  int axis = space.rank() - 1;
  Size line = 1;
  for (; line * space.extents[axis] <= max_points; --axis) line = line * space.extents[axis];
  for (int extent = max_points; extent > 0; --extent) {
    if (line * extent * 4 < max_points) break;  // Their sums would be as much work as their terms.
    if (line * extent <= max_points && space.extents[axis] % extent == 0) return std::pair(axis, extent);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Draft> split_loop(Draft draft, const ir::Target& target, Dataflow& flow) {
  Size wanted = can_split(draft.kernel) ? wanted_chunks(draft, target) : 1;
  if (wanted == 1) return {std::move(draft)};
  if (const auto windows = chunks_as_windows(draft, target.max_window_points))
    return Splitter(std::move(draft), windows->first, windows->second, flow).run(true);
  int axis = draft.kernel.outer_rank;
  for (; has_bit(loop_axes(draft.kernel), axis + 1) && draft.space.extents[axis] < wanted; ++axis) {
    wanted = ceil_divide(wanted, draft.space.extents[axis]);
  }
  const bool is_along_memory = draft.kernel.form != Form::columns && axis == draft.kernel.rank() - 1;
  Size multiple = is_along_memory ? target.chunk_multiple : 1;
  if (draft.kernel.form == Form::chain) multiple = ir::Chain::least_tile;
  const Size extent = ceil_divide(draft.space.extents[axis], wanted * multiple) * multiple;
  return Splitter(std::move(draft), axis, extent, flow).run();
}

}  // namespace frit::fusion
