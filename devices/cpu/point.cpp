#include "devices/cpu/point.h"

#include <algorithm>

#include "devices/codegen/instructions.h"
#include "devices/codegen/scalar_ops.h"
#include "ir/op_table.h"

namespace frit::devices::cpu {
namespace {

using ir::no_value;
using ir::Step;
using ir::Stride;

constexpr int cache_line = 64;

}  // namespace

Point::Point(const Frame& frame)
    : frame_(&frame), values_(frame.kernel.code.size()), spill_rows_(frame.kernel.code.size()) {}

Value Point::value(ValueId id) {
  if (!values_[id]) values_[id] = (spill_rows_[id] + spill_index).load(lanes);
  return values_[id];
}

void Point::spill(ValueId id) { (spill_rows_[id] + spill_index).store(splat(values_[id], lanes)); }

Value Point::offset_of(int access) const {
  const ir::Kernel& kernel = frame_->kernel;
  Value offset = frame_->builder.index(0);
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    const Stride stride = kernel.accesses[access].strides[axis];
    if (stride == Stride::zero || axis == frame_->lane_axis) continue;
    offset = offset + (coordinates[axis] * frame_->arguments[kernel.stride_argument(access, axis)]);
  }
  return offset;
}

/// The offset of each lane along the lane axis.
Value Point::lane_offsets(int access) const {
  const int axis = frame_->lane_axis;
  if (frame_->kernel.accesses[access].strides[axis] == Stride::zero) return frame_->builder.index(0);
  const Value stride = frame_->arguments[frame_->kernel.stride_argument(access, axis)];
  return (coordinates[axis] * stride) + (frame_->builder.lane_numbers(lanes, DType::i64) * stride);
}

// The part that is constant in the innermost loop is added first, so that it is hoisted.
Pointer Point::address_of(const ir::Instruction& instruction, Value moved_by) const {
  const int access = instruction.slot;
  const Value base = frame_->arguments[frame_->kernel.base_argument(access)];
  Pointer address =
      frame_->builder.pointer(base, codegen::memory_dtype(instruction.dtype)) + offset_of(access);
  if (moved_by) address = address + moved_by;
  const int axis = frame_->lane_axis;
  if (frame_->kernel.accesses[access].strides[axis] == Stride::unit && (!moved_by || moved_by.lanes() == 1)) {
    return address + coordinates[axis];
  }
  return address + lane_offsets(access);
}

Value Point::load(ValueId id, Pointer address) const {
  const Value loaded = frame_->varies_along_lanes(id) ? address.load(lanes, {.mask = mask}) : address.load();
  return from_memory(loaded, frame_->kernel.code[id].dtype);
}

void Point::prefetch(ValueId load, int bytes_ahead) const {
  const ir::Instruction& instruction = frame_->kernel.code[load];
  const Pointer first = address_of(instruction, {}).as(DType::u8) + bytes_ahead;
  for (int done = 0; done < lanes * size_of(instruction.dtype); done += cache_line) (first + done).prefetch();
}

Value Point::compute(const ir::Instruction& instruction) {
  const ir::OpInfo& info = ir::info_of(instruction.op);
  std::vector<Value> inputs;
  inputs.reserve(info.arity);
  for (int i = 0; i < info.arity; ++i) inputs.push_back(value(instruction.inputs[i]));
  const auto emit = [&](std::span<const Value> operands) {
    return emit_compute(frame_->kernel, instruction, operands);
  };
  if (!frame_->outlines_maths || !info.is_transcendental()) return emit(inputs);
  const int width = std::max(inputs.front().lanes(), inputs.back().lanes());
  for (Value& input : inputs) input = splat(input, width);
  return frame_->builder.call(std::string(info.name).append(name_of(instruction.dtype)), inputs, emit);
}

Value Point::check(const ir::Instruction& instruction) {
  codegen::Builder& builder = frame_->builder;
  const Value index = value(instruction.inputs[0]);
  const Value is_outside = bit_cast(index, DType::u64) >= bit_cast(value(instruction.inputs[1]), DType::u64);
  const Value is_bad = mask && index.lanes() > 1 ? is_outside & mask : is_outside;
  builder.rarely(any_lane(is_bad), [&] {
    const Pointer record =
        builder.pointer(frame_->arguments[frame_->kernel.base_argument(instruction.slot)], DType::i64);
    // No bad index is 0, so the greatest as an unsigned number is one of them.
    Value worst = bit_cast(select(is_bad, index, 0), DType::u64);
    for (int half = worst.lanes() / 2; half > 0; half /= 2) {
      worst = greater(extract(worst, 0, half), extract(worst, half, half));
    }
    record.store(builder.index(1));
    (record + 1).store(bit_cast(worst, DType::i64));
  });
  return select(is_outside, 0, index);
}

void Point::store(ValueId id) {
  const ir::Instruction& instruction = frame_->kernel.code[id];
  const bool is_moved = instruction.inputs[1] != no_value;
  const Pointer address = address_of(instruction, is_moved ? value(instruction.inputs[1]) : Value());
  Value result = splat(value(instruction.inputs[0]), lanes);
  if (instruction.op == OpCode::add) result = combine(instruction, load(id, address), result);
  result = to_memory(result, instruction.dtype);

  const bool is_adjacent =
      lanes > 1 && !is_moved &&
      frame_->kernel.accesses[instruction.slot].strides[frame_->lane_axis] == Stride::unit;
  if (!is_adjacent) {
    address.store(result, {.mask = mask});
    return;
  }
  const auto store_masked = [&] { store_tail(address, result); };
  const auto store_whole = [&] {
    if (!frame_->streams || lanes * size_of(instruction.dtype) < cache_line) {
      address.store(result);
      return;
    }
    frame_->builder.when(
        frame_->streams & equal(address.address() & (cache_line - 1), 0),
        [&] { address.store(result, {.alignment = cache_line, .streaming = true}); },
        [&] { address.store(result); });
  };
  if (!mask) {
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

void Point::evaluate(ValueId id) {
  const ir::Kernel& kernel = frame_->kernel;
  const ir::Instruction& instruction = kernel.code[id];
  switch (instruction.step) {
    case Step::scalar: {
      const Value word = bit_cast(frame_->arguments[kernel.scalar_argument(instruction.slot)], DType::u64);
      values_[id] = from_word(word, instruction.dtype);
      break;
    }
    case Step::position:
      values_[id] = frame_->arguments[kernel.base_argument(instruction.slot)] + offset_of(instruction.slot) +
                    lane_offsets(instruction.slot);
      break;
    case Step::load: {
      const ValueId moved_by = instruction.inputs[0];
      values_[id] = load(id, address_of(instruction, moved_by != no_value ? value(moved_by) : Value()));
      break;
    }
    case Step::check: values_[id] = check(instruction); break;
    case Step::store: store(id); break;
    default: values_[id] = compute(instruction);
  }
}

Value Point::fold(ValueId id, Value accumulator) {
  const ValueId term = frame_->kernel.code[id].inputs[0];
  const ir::Instruction& product = frame_->kernel.code[term];
  const bool uses_fma = product.contractible && is_float(product.dtype) && frame_->builder.instructions().fma;
  const Value combined = uses_fma ? fma(value(product.inputs[0]), value(product.inputs[1]), accumulator)
                                  : combine(frame_->kernel.code[id], accumulator, value(term));
  return mask ? select(mask, combined, accumulator) : combined;
}

}  // namespace frit::devices::cpu
