#include "ir/slices.h"

#include <algorithm>
#include <numeric>

#include "ir/op_table.h"
#include "support/arithmetic.h"

namespace frit::ir {

std::vector<AxisMask> varying_axes(const Kernel& kernel) {
  std::vector<AxisMask> varies;
  for (const Instruction& instruction : kernel.code) {
    AxisMask mask = instruction.rows | instruction.columns;
    for (const ValueId input : instruction.inputs) {
      if (input != no_value) mask |= varies[input];
    }
    for (int axis = 0; instruction.has_access() && axis < kernel.rank(); ++axis) {
      if (kernel.accesses[instruction.slot].strides[axis] != Stride::zero) mask |= 1U << axis;
    }
    if (instruction.reduces()) mask = (mask | kernel.outer_axes()) & ~instruction.folded;
    if (instruction.step == Step::scan || instruction.is_scatter()) mask = low_bits(kernel.rank());
    varies.push_back(mask);
  }
  return varies;
}

ValueId first_reduction(const Kernel& kernel) {
  const auto found = std::ranges::find_if(kernel.code, &Instruction::reduces);
  return found == kernel.code.end() ? no_value : static_cast<ValueId>(found - kernel.code.begin());
}

Values all_values(const Kernel& kernel) {
  Values values(kernel.code.size());
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Values stores_of(const Kernel& kernel) {
  Values stores;
  for (ValueId id = 0; id < kernel.value_count(); ++id) {
    if (kernel.code[id].step == Step::store) stores.push_back(id);
  }
  return stores;
}

Values slice(const Kernel& kernel, std::span<const ValueId> roots, std::span<const ValueId> leaves) {
  std::vector<bool> needed(kernel.code.size());
  for (const ValueId root : roots) {
    if (root != no_value) needed[root] = true;
  }
  Values values;
  for (auto id = static_cast<ValueId>(kernel.value_count() - 1); id >= 0; --id) {
    if (!needed[id]) continue;
    values.push_back(id);
    if (std::ranges::find(leaves, id) != leaves.end()) continue;
    for (const ValueId input : kernel.code[id].inputs) {
      if (input != no_value) needed[input] = true;
    }
  }
  std::ranges::reverse(values);
  return values;
}

int cost_of(const Kernel& kernel, std::span<const ValueId> values) {
  int cost = 0;
  for (const ValueId id : values) {
    const Instruction& instruction = kernel.code[id];
    if (instruction.step == Step::scalar) continue;
    cost += info_of(instruction.step == Step::dot ? OpCode::contract : instruction.op).cost;
  }
  return cost;
}

const TensorUnit* find_unit(std::span<const TensorUnit> units, const Kernel& kernel, const Instruction& dot) {
  const auto found = std::ranges::find_if(units, [&](const TensorUnit& unit) {
    const bool is_exact = unit.inputs == input_dtypes(kernel, dot) && unit.precision != Precision::tf32;
    const bool may_round = dot.precision != Precision::exact && dot.precision == unit.precision;
    return unit.dtype == dot.dtype && (is_exact || may_round);
  });
  return found == units.end() ? nullptr : &*found;
}

std::optional<int> turned_axis(const Kernel& kernel, const Instruction& load) {
  if (!load.is_plain_load()) return std::nullopt;
  const auto strides = std::span(kernel.accesses[load.slot].strides).first(kernel.rank());
  const auto unit = std::ranges::find(strides, Stride::unit);
  if (strides.back() != Stride::any || unit == strides.end()) return std::nullopt;
  return static_cast<int>(unit - strides.begin());
}

DotInput::DotInput(const Kernel& kernel, ValueId dot, int side)
    : value(kernel.code[dot].inputs[side]),
      code(slice(kernel, {&value, 1})),
      across(side == 0 ? kernel.code[dot].rows : kernel.code[dot].columns),
      depth(kernel.code[dot].folded) {
  // Only a load that is a whole matrix has a say.
  const auto runs_along = [&](AxisMask axes) {
    return std::ranges::any_of(code, [&](ValueId id) {
      if (kernel.code[id].step != Step::load) return false;
      const auto& strides = kernel.accesses[kernel.code[id].slot].strides;
      const auto varies = [&](AxisMask along) {
        return along == 0 || strides[last_bit(along)] != Stride::zero;
      };
      return strides[last_bit(axes)] == Stride::unit && varies(across) && varies(depth);
    });
  };
  runs_along_depth = across == 0 || (runs_along(depth) && !runs_along(across));
}

}  // namespace frit::ir
