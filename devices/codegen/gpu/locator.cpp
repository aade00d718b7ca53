#include "devices/codegen/gpu/locator.h"

#include <algorithm>
#include <bit>

#include "ir/slices.h"
#include "support/error.h"

namespace frit::codegen::gpu {
namespace {

/// The top half of the 128-bit product of two u64.
Value multiply_high(Value a, Value b) {
  constexpr std::uint64_t low = 0xffffffff;
  const Value middle = ((a >> 32) * (b & low)) + (((a & low) * (b & low)) >> 32);
  const Value carry = (((a & low) * (b >> 32)) + (middle & low)) >> 32;
  return ((a >> 32) * (b >> 32)) + (middle >> 32) + carry;
}

/// Whether 32 bits do for the divisions, which then cost a third.
bool is_short(const ir::Kernel& kernel, Axes axes) {
  return axes.first == kernel.outer_rank && axes.end - axes.first > 1 &&
         ir::first_reduction(kernel) != ir::no_value;
}

}  // namespace

Locator::Locator(Builder& builder, const Signature& signature, Pointer values, Value block)
    : builder_(builder), signature_(signature), block_(block), values_(signature.parameters().size()) {
  for (int i = 0; i < std::ssize(values_); ++i) values_[i] = (values + i).load();
  for (int axis = 0; axis < kernel().rank(); ++axis) {
    extents_[axis] = argument(ir::Kernel::extent_argument(axis));
  }
}

Value Locator::parameter(Parameter::Source source, int index) const {
  const std::span<const Parameter> parameters = signature_.parameters();
  const auto found = std::ranges::find(parameters, Parameter{source, index});
  if (found == parameters.end()) fail<DeviceError>("a GPU schedule read a parameter that it does not pass");
  return convert(values_[found - parameters.begin()], DType::i64);
}

Value Locator::count_units(Axes axes) const {
  Value count = builder_.index(1);
  for (int axis = axes.first; axis < axes.end; ++axis) {
    const int side = tiling().unit_side(axis);
    count = count * ((extents_[axis] + (side - 1)) >> std::countr_zero(static_cast<unsigned>(side)));
  }
  return count;
}

Value Locator::divide_by_units(Value number, int axis) const {
  const Value reciprocal = convert(parameter(Parameter::Source::reciprocal, axis), DType::u64);
  const Value shift = parameter(Parameter::Source::shift, axis);
  if (number.dtype() == DType::u32) {
    const Value top_half = convert(((reciprocal - 1) >> 32) + 1, DType::u32);
    const Value high = (convert(number, DType::u64) * convert(top_half, DType::u64)) >> 32;
    return (number + convert(high, DType::u32)) >> convert(shift, DType::u32);
  }
  const Value n = convert(number, DType::u64);
  return convert((n + multiply_high(n, reciprocal)) >> convert(shift, DType::u64), DType::i64);
}

Pack Locator::locate(Value unit, Axes axes) const {
  return locate(unit, axes, {.exists = builder_.constant(true, DType::boolean)});
}

Pack Locator::locate(Value unit, Axes axes, Pack within) const {
  const Value is_inside = unit < count_units(axes);
  within.exists = within.exists & is_inside;
  Value rest = select(is_inside, unit, 0);
  if (is_short(kernel(), axes)) rest = convert(rest, DType::u32);
  for (int axis = axes.end - 1; axis >= axes.first; --axis) {
    Value place = rest;
    if (axis > axes.first) {
      rest = divide_by_units(place, axis);
      place = place - (rest * convert(count_units({axis, axis + 1}), rest.dtype()));
    }
    place = convert(place, DType::i64);
    within.at[axis] = place * tiling().unit_side(axis);
    if (loop_begin_ && axis == kernel().outer_rank) within.at[axis] = within.at[axis] + loop_begin_;
    if (axis != tiling().lane_axis || tiling().lanes == 1) continue;
    if (spreads_lanes()) within.at[axis] = select(is_wide(), within.at[axis], place);
    within.room = extents_[axis] - within.at[axis];
    if (!spreads_lanes()) within.room = convert(lesser(within.room, place.like(tiling().lanes)), DType::i32);
  }
  return within;
}

void Locator::end_loop_at(Value end) {
  Value& extent = extents_[kernel().outer_rank];
  extent = lesser(end, extent);
}

void Locator::narrow_loop(Value begin, Value end) {
  loop_begin_ = begin;
  extents_[kernel().outer_rank] = end - begin;
}

// Without wide accesses, it is neighbouring threads that should touch neighbouring elements, so a pack's
// lanes spread evenly over the axis. Along an inner axis they never do: the order of a fold would then depend
// on addresses.
Value Locator::lane_distance(int lane) const {
  if (!spreads_lanes()) return builder_.constant(lane, DType::i32);
  return select(is_wide(), 1, count_units({tiling().lane_axis, tiling().lane_axis + 1})) * lane;
}

Value Locator::exists(const Pack& pack, int lane) const {
  return lane == 0 || !pack.room ? pack.exists : pack.exists & (lane_distance(lane) < pack.room);
}

Value Locator::offset(int access, const Pack& pack, int lane) const {
  Value sum = builder_.index(0);
  const auto add = [&](int axis, Value points) {
    const ir::Stride stride = kernel().accesses[access].strides[axis];
    if (stride == ir::Stride::unit) sum = sum + points;
    if (stride == ir::Stride::any) sum = sum + (points * argument(kernel().stride_argument(access, axis)));
  };
  for (int axis = 0; axis < kernel().rank(); ++axis) {
    if (pack.at[axis]) add(axis, pack.at[axis]);
  }
  if (lane > 0 && !pack.room) add(pack.run.axis, builder_.index(lane));
  if (lane > 0 && pack.room) {
    const Value distance = lane_distance(lane);
    add(tiling().lane_axis, convert(select(distance < pack.room, distance, 0), DType::i64));
  }
  return sum;
}

}  // namespace frit::codegen::gpu
