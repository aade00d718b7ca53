#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "devices/cpu/routine.h"
#include "support/arithmetic.h"

namespace frit::devices::cpu {

/// A number for each axis of a kernel.
using Extents = std::array<std::int64_t, ir::max_axes>;

/// The size of each of the fewest equal blocks, of at most `limit`, that cover `total`.
inline std::int64_t even_block(std::int64_t total, std::int64_t limit, std::int64_t multiple) {
  return round_up(ceil_divide(total, ceil_divide(total, std::max(limit, multiple))), multiple);
}

/// A box in a kernel's space.
struct Box {
  Extents start{};
  Extents extents{};

  /// The whole space of a launch.
  static Box of(const ir::Kernel& kernel, Arguments arguments) {
    Box box;
    for (int axis = 0; axis < kernel.rank(); ++axis) box.extents[axis] = extent_of(arguments, axis);
    return box;
  }

  std::int64_t points(ir::AxisMask axes) const {
    std::int64_t count = 1;
    for (; axes != 0; axes &= axes - 1) count *= extents[std::countr_zero(axes)];
    return count;
  }

  /// Gives those axes the strides of a row-major array whose neighbours lie `step` apart.
  void lay_out(ir::AxisMask axes, std::int64_t step, Extents& strides) const {
    for (; axes != 0; axes ^= 1U << last_bit(axes)) {
      strides[last_bit(axes)] = step;
      step *= extents[last_bit(axes)];
    }
  }

  /// At most `size` points of one axis, from `offset` within the box.
  Box narrowed(int axis, std::int64_t offset, std::int64_t size) const {
    Box box = *this;
    box.start[axis] += offset;
    box.extents[axis] = std::min(size, extents[axis] - offset);
    return box;
  }

  /// Narrows an axis to the block that the lowest digit of `number` picks, and removes that digit.
  void take_block(int axis, std::int64_t size, std::int64_t& number) {
    if (extents[axis] <= size) return;
    const std::int64_t blocks = ceil_divide(extents[axis], size);
    const std::int64_t offset = number % blocks * size;
    start[axis] += offset;
    extents[axis] = std::min(size, extents[axis] - offset);
    number /= blocks;
  }
};

/// Cuts neighbouring axes of a box, as if they were one, into blocks that are boxes too. One axis is cut.
/// Those before it go an index at a time, and those after it whole.
class Blocks {
 public:
  /// Of at most `limit` points. If it is the last axis that is cut, they are a whole `multiple`.
  Blocks(const Box& box, ir::AxisMask axes, std::int64_t limit, std::int64_t multiple = 1)
      : first_(std::countr_zero(axes)), cut_(last_bit(axes)) {
    for (; cut_ > first_ && pitch_ * box.extents[cut_] <= limit; --cut_) pitch_ *= box.extents[cut_];
    size_ = even_block(box.extents[cut_], limit / pitch_, pitch_ == 1 ? multiple : 1);
    count_ = box.points(axes & low_bits(cut_)) * ceil_divide(box.extents[cut_], size_);
  }

  /// The same, with up to `most` neighbours in each block.
  Blocks joined(const Box& box, std::int64_t most) const {
    Blocks blocks = *this;
    blocks.size_ = even_block(box.extents[cut_], most * size_, size_);
    blocks.count_ =
        count_ / ceil_divide(box.extents[cut_], size_) * ceil_divide(box.extents[cut_], blocks.size_);
    return blocks;
  }

  std::int64_t count() const { return count_; }
  std::int64_t max_points() const { return size_ * pitch_; }

  /// As `Box::take_block`.
  void take(Box& box, std::int64_t& number) const {
    for (int axis = cut_; axis >= first_; --axis) box.take_block(axis, axis == cut_ ? size_ : 1, number);
  }
  Box block(Box box, std::int64_t number) const {
    take(box, number);
    return box;
  }

 private:
  int first_;
  int cut_;
  std::int64_t pitch_ = 1;
  std::int64_t size_ = 0;
  std::int64_t count_ = 0;
};

/// Lists how far an access is from the box's corner at each point of some axes, in row-major order.
inline void list_offsets(const ir::Kernel& kernel, Arguments arguments, int access, const Box& box,
                         ir::AxisMask axes, std::int64_t* offsets) {
  offsets[0] = 0;
  for (std::int64_t known = 1; axes != 0; axes ^= 1U << last_bit(axes)) {
    const auto stride = static_cast<std::int64_t>(arguments[kernel.stride_argument(access, last_bit(axes))]);
    const std::int64_t end = known * box.extents[last_bit(axes)];
    for (std::int64_t first = known, step = stride; first < end; first += known, step += stride) {
      for (std::int64_t i = 0; i < known; ++i) offsets[first + i] = offsets[i] + step;
    }
    known = end;
  }
}

/// The base that an instruction's access would have if the kernel's space began at the box.
inline ir::Word base_at(const ir::Kernel& kernel, Arguments arguments, const ir::Instruction& user,
                        const Box& box) {
  ir::Word offset = 0;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    offset += box.start[axis] * arguments[kernel.stride_argument(user.slot, axis)];
  }
  return arguments[kernel.base_argument(user.slot)] +
         (offset * (user.step == ir::Step::position ? 1 : size_of(user.dtype)));
}

}  // namespace frit::devices::cpu
