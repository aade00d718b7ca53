#pragma once

#include <algorithm>
#include <array>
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

  /// At most `size` points of one axis, from `offset` within the box.
  Box narrowed(int axis, std::int64_t offset, std::int64_t size) const {
    Box box = *this;
    box.start[axis] += offset;
    box.extents[axis] = std::min(size, extents[axis] - offset);
    return box;
  }

  /// Narrows an axis to the block that the lowest digit of `number` picks, and removes that digit.
  void take_block(int axis, std::int64_t size, std::int64_t& number) {
    const std::int64_t blocks = ceil_divide(extents[axis], size);
    const std::int64_t offset = number % blocks * size;
    start[axis] += offset;
    extents[axis] = std::min(size, extents[axis] - offset);
    number /= blocks;
  }
};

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
