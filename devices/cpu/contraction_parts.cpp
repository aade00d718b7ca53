#include "devices/cpu/contraction_parts.h"

#include <algorithm>

#include "ir/stages.h"

namespace frit::devices::cpu {
namespace {

using ir::Step;
using ir::ValueId;

/// `side` is 0 for the left input and 1 for the right.
Factor find_factor(const ir::Kernel& kernel, ValueId reduction, int side) {
  const ValueId value = kernel.code[kernel.code[reduction].inputs[0]].inputs[side];
  const int own_axis = kernel.outer_rank - 2 + side;
  const std::vector<ValueId> code = ir::slice(kernel, {&value, 1});
  const auto runs_along = [&](int axis) {
    return std::ranges::any_of(code, [&](ValueId id) {
      const ir::Instruction& load = kernel.code[id];
      if (load.step != Step::load) return false;
      const auto& strides = kernel.accesses[load.slot].strides;
      return strides[axis] == ir::Stride::unit && strides[own_axis] != ir::Stride::zero &&
             strides[kernel.rank() - 1] != ir::Stride::zero;
    });
  };

  Factor factor = {.runs_along_depth = runs_along(kernel.rank() - 1) && !runs_along(own_axis)};
  if (code.size() == 1 && kernel.code[value].step == Step::load) {
    factor.bare_load = kernel.code[value];
  }
  if (factor.bare_load && (side == 0 || factor.runs_along_depth) && kernel.inner_rank == 1) return factor;

  std::vector<int> axes;
  for (int axis = kernel.outer_rank; axis < kernel.rank(); ++axis) axes.push_back(axis);
  axes.insert(factor.runs_along_depth ? axes.begin() : axes.end(), own_axis);
  factor.pack = TileMap::prologue(kernel, value, axes);
  return factor;
}

}  // namespace

ContractionParts::ContractionParts(const ir::Kernel& kernel)
    : reduction(ir::first_reduction(kernel)),
      left(find_factor(kernel, reduction, 0)),
      right(find_factor(kernel, reduction, 1)),
      epilogue(TileMap::epilogue(kernel, reduction, {kernel.outer_rank - 2, kernel.outer_rank - 1})) {}

std::vector<ContractionParts::NamedMap> ContractionParts::maps() {
  std::vector<NamedMap> all = {{"epilogue", &epilogue}};
  if (left.pack) all.push_back({"pack_left", &*left.pack});
  if (right.pack) all.push_back({"pack_right", &*right.pack});
  return all;
}

}  // namespace frit::devices::cpu
