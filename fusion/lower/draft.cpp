#include "fusion/lower/draft.h"

#include <bit>

#include "ir/slices.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

template <class Change>
void change_masks(ir::Kernel& kernel, const Change& change) {
  for (ir::Instruction& fold : kernel.code) {
    if (!fold.reduces()) continue;
    for (AxisMask* mask : {&fold.folded, &fold.rows, &fold.columns}) *mask = change(*mask);
  }
}

}  // namespace

std::vector<Affine*> Draft::affines() {
  std::vector<Affine*> all;
  all.reserve(references.size());
  for (Reference& reference : references) all.push_back(&reference.at);
  return all;
}

ValueId Draft::access(ir::Instruction instruction, const Reference& reference) {
  instruction.dtype = reference.dtype;
  instruction.slot = static_cast<std::int16_t>(references.size());
  references.push_back(reference);
  return kernel.append(instruction);
}

ValueId Draft::scalar(DType dtype, ScalarSource source) {
  scalars.push_back(source);
  return kernel.append(
      {.step = Step::scalar, .dtype = dtype, .slot = static_cast<std::int16_t>(scalars.size() - 1)});
}

ValueId Draft::constant(DType dtype, Scalar value) {
  return scalar(dtype, {none, static_cast<std::int64_t>(ir::encode(value, dtype))});
}

ValueId Draft::compute(OpCode op, ValueId a, ValueId b, ValueId c) {
  const bool is_predicate = ir::info_of(op).typing == ir::Typing::predicate;
  const DType dtype = is_predicate ? DType::boolean : kernel.code[c != no_value ? c : a].dtype;
  return kernel.append({.op = op, .dtype = dtype, .inputs = {a, b, c}});
}

ValueId Draft::cast(ValueId value, DType dtype) {
  if (kernel.code[value].dtype == dtype) return value;
  return kernel.append({.dtype = dtype, .inputs = {value, no_value, no_value}});
}

void Draft::select(const AxisList& axes) {
  space.select(axes, affines());
  change_masks(kernel, [&](AxisMask mask) {
    AxisMask selected = 0;
    for (int axis = 0; axis < axes.size(); ++axis) selected |= has_bit(mask, axes[axis]) ? 1U << axis : 0;
    return selected;
  });
}

void Draft::split(int axis, Size factor) {
  space.split(axis, factor, affines());
  change_masks(kernel,
               [&](AxisMask mask) { return (mask & low_bits(axis)) | ((mask & ~low_bits(axis)) << 1); });
}

void Draft::prune() { keep_stores(ir::stores_of(kernel)); }

void Draft::keep_stores(std::span<const ValueId> stores) {
  ir::Values roots(stores.begin(), stores.end());
  for (const ValueId* id : kernel.loop.values()) roots.push_back(*id);
  const ir::Values needed = ir::slice(kernel, roots);
  if (needed.size() == kernel.code.size()) return;

  const std::vector<ir::Instruction> code = std::exchange(kernel.code, {});
  const std::vector<Reference> old_references = std::exchange(references, {});
  const std::vector<ScalarSource> old_scalars = std::exchange(scalars, {});
  ir::Values copies(code.size(), no_value);
  const auto renumber = [&](ValueId& id) { id = id == no_value ? id : copies[id]; };
  for (const ValueId id : needed) {
    ir::Instruction instruction = code[id];
    for (ValueId& input : instruction.inputs) renumber(input);
    if (instruction.step == Step::scalar) {
      copies[id] = scalar(instruction.dtype, old_scalars[instruction.slot]);
    } else {
      copies[id] = instruction.has_access() ? access(instruction, old_references[instruction.slot])
                                            : kernel.append(instruction);
    }
  }
  for (ValueId* id : kernel.loop.values()) renumber(*id);
}

void Draft::seal() {
  kernel.inner_rank = std::popcount(space.inner);
  kernel.outer_rank = space.rank() - kernel.inner_rank;
  kernel.scalar_count = static_cast<int>(scalars.size());
  kernel.accesses.assign(references.size(), {});
  for (std::size_t slot = 0; slot < references.size(); ++slot) {
    for (int axis = 0; axis < space.rank(); ++axis) {
      const Size stride = references[slot].at.strides[axis];
      if (stride != 0) kernel.accesses[slot].strides[axis] = stride == 1 ? ir::Stride::unit : ir::Stride::any;
    }
  }
  for (ir::Instruction& fold : kernel.code) {
    if (fold.reduces() && kernel.form != ir::Form::chain) fold.folded = space.inner;
  }
}

}  // namespace frit::fusion
