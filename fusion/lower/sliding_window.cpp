// Finds the columns that fold a small sliding window, and the taps that neighbouring windows share.

#include <algorithm>

#include "fusion/lower/lower.h"
#include "ir/slices.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

/// Each count is a kernel of its own, with a term for each tap of each row.
constexpr int max_taps = 11;

/// What the rows would share if that axis were the last.
ir::Taps taps_along(const Draft& draft, int axis) {
  const ir::Kernel& kernel = draft.kernel;
  const int row_axis = kernel.outer_rank - 2;
  const Size count = draft.space.extents[axis];
  if (count > max_taps) return {};
  ir::Values folds;
  for (ir::ValueId id = 0; id < kernel.value_count(); ++id) {
    if (kernel.code[id].reduces()) folds.push_back(id);
  }
  int step = 0;
  for (const ir::ValueId id : ir::slice(kernel, folds)) {
    if (!kernel.code[id].has_access()) continue;
    const Sizes& strides = draft.references[kernel.code[id].slot].at.strides;
    if (strides[row_axis] == 0 || strides[axis] == 0) continue;
    if (step == 0) step = strides[row_axis] == strides[axis] ? 1 : 2;
    if (strides[row_axis] != strides[axis] * step) return {};
  }
  if (step == 0 || count <= step || count != count.hint()) return {};
  return {static_cast<int>(count.hint()), step};
}

}  // namespace

bool folds_a_window(const Draft& draft) {
  const ir::Kernel& kernel = draft.kernel;
  if (kernel.form != ir::Form::columns || kernel.outer_rank < 2 || kernel.loop.end != ir::no_value)
    return false;
  const ir::Stages stages = ir::order_stages(kernel, false);
  const auto only_folds = [&](ir::ValueId id) {
    return kernel.code[id].step != ir::Step::store && kernel.code[id].step != ir::Step::scan;
  };
  const auto slides = [&](const Reference& load) {
    return load.kind == Reference::Kind::load && draft.space.overlapping_axes(load.at) != 0;
  };
  return stages.passes.size() == 1 && std::ranges::all_of(stages.passes[0].inner, only_folds) &&
         std::ranges::any_of(draft.references, slides);
}

void mark_sliding_window(Draft& draft, const ir::Target& target) {
  ir::Kernel& kernel = draft.kernel;
  if (!folds_a_window(draft) || draft.space.count(draft.space.inner) > target.max_window_points) return;
  kernel.row_bound = target.max_window_points;
  // A band may narrow the first axis.
  if (kernel.outer_rank == 2 || draft.space.extents[kernel.outer_rank - 2] < ir::Taps::rows) return;
  for (const int axis : list_axes(draft.space.inner)) {
    kernel.taps = taps_along(draft, axis);
    if (kernel.taps.count == 0) continue;
    draft.select(list_axes(draft.space.all() & ~(1U << axis)) + AxisList{axis});
    draft.seal();
    return;
  }
}

}  // namespace frit::fusion
