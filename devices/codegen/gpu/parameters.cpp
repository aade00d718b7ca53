#include "devices/codegen/gpu/parameters.h"

#include <algorithm>
#include <bit>

#include "ir/slices.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

using Source = Parameter::Source;

int shift_for(std::uint64_t divisor) { return static_cast<int>(std::bit_width(divisor - 1)); }

/// The low 64 bits of 2^(64 + shift) / divisor, rounded up. The kernel adds the top bit back.
ir::Word reciprocal_of(std::uint64_t divisor) {
  const __uint128_t excess = (std::uint64_t{1} << shift_for(divisor)) - divisor;
  return static_cast<ir::Word>((excess << 64) / divisor) + 1;
}

}  // namespace

std::int64_t Tiling::count_units(std::span<const ir::Word> arguments, Axes axes) const {
  std::int64_t count = 1;
  for (int axis = axes.first; axis < axes.end; ++axis) {
    const auto extent = static_cast<std::int64_t>(arguments[ir::Kernel::extent_argument(axis)]);
    count *= ceil_divide(extent, unit_side(axis));
  }
  return count;
}

std::int64_t Tiling::count_steps(std::span<const ir::Word> arguments, const ir::Kernel& kernel) const {
  return ceil_divide(count_units(arguments, Axes::inner(kernel)),
                     kernel.loop.has_segments() ? count_units(arguments, {0, 1}) : 1);
}

bool has_adjacent_lanes(const ir::Kernel& kernel, const ir::Instruction& instruction, int axis) {
  if (kernel.loop.has_segments() && axis == kernel.outer_rank) return false;  // One may begin anywhere.
  const bool is_load = instruction.step == ir::Step::load;
  if (axis < 0 || (!is_load && instruction.step != ir::Step::store) ||
      instruction.moved_by() != ir::no_value ||
      kernel.accesses[instruction.slot].strides[axis] != ir::Stride::unit) {
    return false;
  }
  const ir::ValueId guard = is_load ? instruction.inputs[1] : ir::no_value;
  return guard == ir::no_value || !has_bit(ir::varying_axes(kernel)[guard], axis);
}

std::vector<ir::ValueId> wide_accesses(const ir::Kernel& kernel, std::span<const ir::ValueId> values,
                                       int axis) {
  std::vector<ir::ValueId> accesses;
  std::ranges::copy_if(values, std::back_inserter(accesses),
                       [&](ir::ValueId id) { return has_adjacent_lanes(kernel, kernel.code[id], axis); });
  return accesses;
}

bool Run::fits(const ir::Kernel& kernel, std::span<const ir::ValueId> accesses,
               std::span<const ir::Word> arguments) const {
  if (lanes == 1) return true;
  ir::Word lengths = arguments[ir::Kernel::extent_argument(axis)];
  if (kernel.loop.end != ir::no_value && axis == kernel.outer_rank) {
    const int end = kernel.code[kernel.loop.end].slot;
    lengths |= arguments[kernel.base_argument(end)] | arguments[kernel.stride_argument(end, 0)];
  }
  if (lengths % lanes != 0) return false;

  return std::ranges::all_of(accesses, [&](ir::ValueId id) {
    const ir::Instruction& access = kernel.code[id];
    const int size = size_of(access.dtype);
    ir::Word address_bits = arguments[kernel.base_argument(access.slot)];
    for (int other = 0; other < kernel.rank(); ++other) {
      const ir::Stride stride = kernel.accesses[access.slot].strides[other];
      if (other == axis || stride == ir::Stride::zero) continue;
      address_bits |=
          size * (stride == ir::Stride::unit ? 1 : arguments[kernel.stride_argument(access.slot, other)]);
    }
    return address_bits % std::min(wide_bytes, lanes * size) == 0;
  });
}

Signature::Signature(const ir::Kernel& kernel, const Tiling& tiling) : kernel_(&kernel), tiling_(tiling) {
  const auto pass = [&](Source source, int index = 0) { parameters_.push_back({source, index}); };
  if (kernel.form != ir::Form::chain && kernel.tile.rows == 0) pass(Source::threads);
  if (tiling.has_teams) pass(Source::team_bits);
  if (tiling.lanes > 1) pass(Source::wide);
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    pass(Source::argument, ir::Kernel::extent_argument(axis));
    // The slowest outer axis and the slowest inner one take what the others leave, with no division.
    if (axis == 0 || axis == kernel.outer_rank) continue;
    pass(Source::reciprocal, axis);
    pass(Source::shift, axis);
  }
  for (int access = 0; access < std::ssize(kernel.accesses); ++access) {
    pass(Source::argument, kernel.base_argument(access));
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      if (kernel.accesses[access].strides[axis] != ir::Stride::any) continue;
      pass(Source::argument, kernel.stride_argument(access, axis));
    }
  }
  for (int scalar = 0; scalar < kernel.scalar_count; ++scalar) {
    pass(Source::argument, kernel.scalar_argument(scalar));
  }
  wide_accesses_ = wide_accesses(kernel, ir::all_values(kernel), tiling.lane_axis);
}

void Signature::fill(std::span<const ir::Word> arguments, const Geometry& geometry,
                     std::vector<ir::Word>& words) const {
  for (const Parameter parameter : parameters_) words.push_back(value_of(parameter, arguments, geometry));
}

ir::Word Signature::value_of(Parameter parameter, std::span<const ir::Word> arguments,
                             const Geometry& geometry) const {
  const Axes axis = {parameter.index, parameter.index + 1};
  switch (parameter.source) {
    case Source::argument: break;
    case Source::threads: return geometry.threads;
    case Source::team_bits: return geometry.team_bits;
    case Source::wide:
      return Run{tiling_.lane_axis, tiling_.lanes}.fits(*kernel_, wide_accesses_, arguments) ? 1 : 0;
    case Source::reciprocal: return reciprocal_of(tiling_.count_units(arguments, axis));
    case Source::shift: return shift_for(tiling_.count_units(arguments, axis));
  }
  return arguments[parameter.index];
}

}  // namespace frit::codegen::gpu
