#include "devices/cpu/point.h"

#include <algorithm>
#include <numeric>

#include "devices/codegen/scalar_ops.h"
#include "ir/op_table.h"

namespace frit::devices::cpu {
namespace {

using ir::Stride;

constexpr int cache_line = 64;

}  // namespace

Point::Point(const Frame& frame)
    : Site(frame.kernel),
      frame_(&frame),
      values_(frame.kernel.code.size()),
      spill_rows_(frame.kernel.code.size()) {}

Value Point::value(ValueId id) {
  if (!values_[id]) values_[id] = (spill_rows_[id] + spill_index).load(lanes);
  return values_[id];
}

void Point::spill(ValueId id) { (spill_rows_[id] + spill_index).store(splat(values_[id], lanes)); }

/// Along all axes but the lanes'.
Value Point::offset_of(int access) const {
  Value offset = frame_->builder.index(0);
  for (int axis = 0; axis < kernel().rank(); ++axis) {
    const Stride stride = kernel().accesses[access].strides[axis];
    if (stride == Stride::zero || axis == frame_->lane_axis) continue;
    offset = offset + (coordinates[axis] * argument(kernel().stride_argument(access, axis)));
  }
  return offset;
}

/// `start` plus the offset of each lane along the lane axis, in its dtype.
Value Point::along_lanes(int access, Value start) const {
  if (lane_stride(access) == Stride::zero) return start;
  const int axis = frame_->lane_axis;
  const Value stride = lane_stride(access) == Stride::unit
                           ? start.like(1)
                           : convert(argument(kernel().stride_argument(access, axis)), start.dtype());
  const Value first_lanes = start + (frame_->builder.lane_numbers(lanes, start.dtype()) * stride);
  return first_lanes + (convert(coordinates[axis], start.dtype()) * stride);
}

Value Point::position(int access, DType dtype) const {
  const Value start = argument(kernel().base_argument(access)) + offset_of(access);
  return along_lanes(access, convert(inner_offsets.empty() ? start : start + inner_offsets[access], dtype));
}

// The part that is constant in the innermost loop is added first, so that it is hoisted.
Pointer Point::address_of(const ir::Instruction& instruction, Value moved_by) const {
  const int access = instruction.slot;
  const Value base = argument(kernel().base_argument(access));
  Pointer address =
      frame_->builder.pointer(base, codegen::memory_dtype(instruction.dtype)) + offset_of(access);
  if (moved_by) address = address + moved_by;
  const bool is_run = lane_stride(access) == Stride::unit && (!moved_by || moved_by.lanes() == 1);
  address =
      address + (is_run ? coordinates[frame_->lane_axis] : along_lanes(access, frame_->builder.index(0)));
  return inner_offsets.empty() ? address : address + inner_offsets[access];
}

Value Point::load(ValueId id, Value moved_by, Value guard) const {
  if (guard) return load_guarded(kernel().code[id], guard);
  const ir::Instruction& load = kernel().code[id];
  if (lanes > 1 && lane_stride(load.slot) > Stride::any) {
    if (!mask) return load_shuffled(load);
    if (is_full) {
      const codegen::Variable loaded(
          splat(frame_->builder.constant(0, codegen::memory_dtype(load.dtype)), lanes));
      frame_->builder.when(
          is_full, [&] { loaded.set(load_shuffled(load)); },
          [&] { loaded.set(address_of(load, {}).load(lanes, {.mask = mask})); });
      return loaded.get();
    }
  }
  const Pointer address = address_of(load, moved_by);
  return frame_->varies_along_lanes(id) ? address.load(lanes, {.mask = mask}) : address.load();
}

// The two runs of a stride of two overlap by an element, so that the second ends with the last lane.
Value Point::load_shuffled(const ir::Instruction& load) const {
  Point first = *this;
  first.lanes = 1;
  const Pointer address = first.address_of(load, {});
  std::vector<int> order(lanes);
  if (lane_stride(load.slot) == Stride::minus_one) {
    std::iota(order.rbegin(), order.rend(), 0);
    const Value run = (address + (1 - lanes)).load(lanes);
    return codegen::shuffle(run, run, order);
  }
  for (int lane = 0; lane < lanes; ++lane) order[lane] = (2 * lane) + (2 * lane >= lanes ? 1 : 0);
  return codegen::shuffle(address.load(lanes), (address + (lanes - 1)).load(lanes), order);
}

Value Point::load_guarded(const ir::Instruction& load, Value guard) const {
  codegen::Builder& builder = frame_->builder;
  const Pointer address = address_of(load, {});
  const Value wanted = mask ? guard & mask : guard;
  const Stride stride = lane_stride(load.slot);
  if (stride == Stride::zero) return address.load(1, {.mask = any_lane(wanted)});
  if (stride != Stride::unit) return address.load(lanes, {.mask = wanted});
  if (wanted.lanes() > 1 && size_of(load.dtype) >= builder.instructions().min_masked_bytes) {
    // Even with no lane, a masked load from an address that is not mapped can take hundreds of cycles.
    const Value mapped = select(any_lane(wanted), address.address(), frame_->mapped_address);
    return builder.pointer(mapped, address.element()).load(lanes, {.mask = wanted});
  }
  const codegen::Variable loaded(splat(builder.constant(0, address.element()), lanes));
  builder.when(
      any_lane(~wanted),
      [&] {
        if (wanted.lanes() == 1) return;
        builder.when(any_lane(wanted), [&] { loaded.set(address.load(lanes, {.mask = wanted})); });
      },
      [&] { loaded.set(address.load(lanes)); });
  return loaded.get();
}

void Point::prefetch(ValueId access, int bytes_ahead, Value moved_by) const {
  const ir::Instruction& instruction = kernel().code[access];
  const Pointer first = address_of(instruction, moved_by).as(DType::u8) + bytes_ahead;
  for (int done = 0; done < lanes * size_of(instruction.dtype); done += cache_line) (first + done).prefetch();
}

Value Point::compute(const ir::Instruction& step, std::span<const Value> inputs) const {
  const ir::OpInfo& info = ir::info_of(step.op);
  const auto emit = [&](std::span<const Value> operands) { return Site::compute(step, operands); };
  if (!frame_->outlines_maths || !info.is_transcendental()) return emit(inputs);
  const int width = std::max(inputs.front().lanes(), inputs.back().lanes());
  std::vector<Value> spread(inputs.begin(), inputs.end());
  for (Value& input : spread) input = splat(input, width);
  return frame_->builder.call(std::string(info.name).append(name_of(step.dtype)), spread, emit);
}

void Point::store(ValueId id, Value moved_by, Value elements) const {
  const ir::Instruction& instruction = kernel().code[id];
  const Pointer address = address_of(instruction, moved_by);
  const Value result = splat(elements, lanes);
  if (lanes == 1 || (moved_by && moved_by.lanes() > 1) || lane_stride(instruction.slot) != Stride::unit) {
    address.store(result, {.mask = mask});
    return;
  }
  const auto store_masked = [&] { store_tail(address, result); };
  const auto store_whole = [&] {
    if (!frame_->streams || moved_by || lanes * size_of(instruction.dtype) < cache_line) {
      address.store(result);
      return;
    }
    frame_->builder.when(
        frame_->streams & equal(address.address() & (cache_line - 1), 0),
        [&] { address.store(result, {.alignment = cache_line, .streaming = true}); },
        [&] { address.store(result); });
  };
  if (!mask || frame_->overruns) {
    store_whole();
  } else if (is_full) {
    frame_->builder.when(is_full, store_whole, store_masked);
  } else {
    store_masked();
  }
}

// At most one register of a tail is partly inside the range, so only that one needs its mask.
void Point::store_tail(Pointer address, Value elements) const {
  const int width = frame_->dear_mask_bytes / size_of(address.element());
  if (width == 0 || width >= lanes) {
    address.store(elements, {.mask = mask});
    return;
  }
  codegen::Builder& builder = frame_->builder;
  for (int first = 0; first < lanes; first += width) {
    const Value part = extract(elements, first, width);
    const Value inside = extract(mask, first, width);
    builder.when(any_lane(inside), [&] {
      builder.when(
          any_lane(~inside), [&] { (address + first).store(part, {.mask = inside}); },
          [&] { (address + first).store(part); });
    });
  }
}

}  // namespace frit::devices::cpu
