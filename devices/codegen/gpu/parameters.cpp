#include "devices/codegen/gpu/parameters.h"

#include <algorithm>
#include <bit>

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

bool has_adjacent_lanes(const ir::Kernel& kernel, const ir::Instruction& instruction, int axis) {
  const bool is_plain_store = instruction.step == ir::Step::store && !instruction.is_scatter();
  return (instruction.is_plain_load() || is_plain_store) && axis >= 0 &&
         kernel.accesses[instruction.slot].strides[axis] == ir::Stride::unit;
}

Signature::Signature(const ir::Kernel& kernel, const Tiling& tiling) : kernel_(&kernel), tiling_(tiling) {
  const auto pass = [&](Source source, int index = 0) { parameters_.push_back({source, index}); };
  if (kernel.form != ir::Form::contraction && kernel.form != ir::Form::chain) pass(Source::threads);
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
  for (const ir::Instruction& instruction : kernel.code) {
    if (has_adjacent_lanes(kernel, instruction, tiling.lane_axis)) wide_accesses_.push_back(instruction);
  }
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
    case Source::wide: return is_wide(arguments) ? 1 : 0;
    case Source::reciprocal: return reciprocal_of(tiling_.count_units(arguments, axis));
    case Source::shift: return shift_for(tiling_.count_units(arguments, axis));
  }
  return arguments[parameter.index];
}

bool Signature::is_wide(std::span<const ir::Word> arguments) const {
  const ir::Kernel& kernel = *kernel_;
  ir::Word lengths = arguments[ir::Kernel::extent_argument(tiling_.lane_axis)];
  if (kernel.loop.end != ir::no_value && tiling_.lane_axis == kernel.outer_rank) {
    const int end = kernel.code[kernel.loop.end].slot;
    lengths |= arguments[kernel.base_argument(end)] | arguments[kernel.stride_argument(end, 0)];
  }
  if (lengths % tiling_.lanes != 0) return false;

  return std::ranges::all_of(wide_accesses_, [&](const ir::Instruction& access) {
    const int size = size_of(access.dtype);
    ir::Word address_bits = arguments[kernel.base_argument(access.slot)];
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      const ir::Stride stride = kernel.accesses[access.slot].strides[axis];
      if (axis == tiling_.lane_axis || stride == ir::Stride::zero) continue;
      address_bits |=
          size * (stride == ir::Stride::unit ? 1 : arguments[kernel.stride_argument(access.slot, axis)]);
    }
    return address_bits % std::min(wide_bytes, tiling_.lanes * size) == 0;
  });
}

}  // namespace frit::codegen::gpu
