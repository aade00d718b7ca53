#include "devices/cpu/loop_shape.h"

#include <algorithm>

#include "devices/codegen/evaluator.h"
#include "ir/slices.h"
#include "support/arithmetic.h"

namespace frit::devices::cpu {
namespace {

/// A row of scratch has room for 8-byte elements, and for a last vector that runs past its end.
constexpr std::int64_t scratch_element_bytes = 8;
constexpr std::int64_t max_lanes = 64;

}  // namespace

// Columns that lie along memory are walked with one lane, since lanes
// across them would each need another cache line at every step.
bool walks_rows(const ir::Kernel& kernel) {
  if (kernel.form != ir::Form::columns) return kernel.form == ir::Form::rows;
  if (kernel.outer_rank == 0) return true;
  const std::vector<ir::AxisMask> varies = ir::varying_axes(kernel);
  const int last = kernel.outer_rank - 1;
  const auto has_slices = [&](const ir::Instruction& step) {
    if (!step.has_access()) return false;
    const auto& strides = kernel.accesses[step.slot].strides;
    const bool is_moved_whole = step.moved_by() != ir::no_value && !has_bit(varies[step.moved_by()], last);
    return strides[last] == ir::Stride::unit && (is_moved_whole || strides[last + 1] != ir::Stride::zero);
  };
  return ir::first_reduction(kernel) == ir::no_value && std::ranges::none_of(kernel.code, has_slices);
}

ir::Stages stages_of(const ir::Kernel& kernel) {
  return ir::order_stages(kernel, kernel.form == ir::Form::rows);
}

int lane_axis_of(const ir::Kernel& kernel) {
  return (walks_rows(kernel) ? kernel.rank() : kernel.outer_rank) - 1;
}

std::vector<ir::ValueId> spilled_values(const ir::Kernel& kernel, const ir::Stages& stages) {
  std::vector<ir::ValueId> spilled;
  const ir::AxisMask lane = 1U << lane_axis_of(kernel);
  for (const ir::Stage& stage : stages.passes) {
    spilled.insert(spilled.end(), stage.kept.begin(), stage.kept.end());
    if (walks_rows(kernel)) continue;
    std::ranges::copy_if(stage.outer, std::back_inserter(spilled),
                         [&](ir::ValueId id) { return (stages.varies[id] & lane) != 0; });
    std::ranges::copy_if(stage.inner, std::back_inserter(spilled),
                         [&](ir::ValueId id) { return kernel.code[id].is_fold(); });
  }
  return spilled;
}

std::vector<ir::ValueId> float_sums(const ir::Kernel& kernel, const ir::Stage& stage) {
  std::vector<ir::ValueId> sums;
  std::ranges::copy_if(stage.inner, std::back_inserter(sums),
                       [&](ir::ValueId id) { return codegen::is_float_sum(kernel.code[id]); });
  return sums;
}

int total_rows(const ir::Kernel& kernel, const ir::Stages& stages) {
  std::size_t rows = 0;
  for (const ir::Stage& stage : stages.passes) rows = std::max(rows, float_sums(kernel, stage).size());
  return walks_rows(kernel) ? 0 : static_cast<int>(rows);
}

int scratch_rows(const ir::Kernel& kernel) {
  const ir::Stages stages = stages_of(kernel);
  return static_cast<int>(spilled_values(kernel, stages).size()) + total_rows(kernel, stages);
}

std::int64_t scratch_row_bytes(const ir::Kernel& kernel, std::span<const ir::Word> arguments) {
  std::int64_t elements = kernel.form == ir::Form::rows ? 1 : column_tile;
  for (int axis = kernel.outer_rank; kernel.form == ir::Form::rows && axis < kernel.rank(); ++axis) {
    elements *= static_cast<std::int64_t>(arguments[ir::Kernel::extent_argument(axis)]);
  }
  return (round_up(elements, max_lanes) + max_lanes) * scratch_element_bytes;
}

}  // namespace frit::devices::cpu
