#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/target.h"

// Questions about what a kernel's values depend on.

namespace frit::ir {

using Values = std::vector<ValueId>;

/// For each value, the axes that it varies along.
std::vector<AxisMask> varying_axes(const Kernel& kernel);

/// The first `reduce` or `dot`; `no_value` if there is none.
ValueId first_reduction(const Kernel& kernel);

Values all_values(const Kernel& kernel);
Values stores_of(const Kernel& kernel);

/// The values that `roots` need, themselves included, in order. The search does not go past `leaves`.
Values slice(const Kernel& kernel, std::span<const ValueId> roots, std::span<const ValueId> leaves = {});

/// A rough count of the simple instructions that the values cost at one point.
int cost_of(const Kernel& kernel, std::span<const ValueId> values);

inline std::array<DType, 2> input_dtypes(const Kernel& kernel, const Instruction& dot) {
  return {kernel.code[dot.inputs[0]].dtype, kernel.code[dot.inputs[1]].dtype};
}

/// The first of the units that takes the product; null if none does.
const TensorUnit* find_unit(std::span<const TensorUnit> units, const Kernel& kernel, const Instruction& dot);

/// For a plain load of a map: the axis that its neighbours in memory lie along, if they jump along the last.
std::optional<int> turned_axis(const Kernel& kernel, const Instruction& load);

/// One input of a matrix product.
struct DotInput {
  /// `side` is 0 for the left input and 1 for the right.
  DotInput(const Kernel& kernel, ValueId dot, int side);

  ValueId value;
  Values code;                    ///< All that it needs.
  AxisMask across;                ///< The product's rows for the left input, and its columns for the right.
  AxisMask depth;                 ///< The folded axes.
  bool runs_along_depth = false;  ///< Its neighbours in memory lie along the depth, and not across.
};

}  // namespace frit::ir
