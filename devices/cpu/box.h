#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "ir/kernel.h"

namespace frit::devices::cpu {

/// A box in a kernel's space.
struct Box {
  std::array<std::int64_t, ir::max_axes> start{};
  std::array<std::int64_t, ir::max_axes> extents{};

  /// At most `size` points of one axis, from `offset` within the box.
  Box narrowed(int axis, std::int64_t offset, std::int64_t size) const {
    Box box = *this;
    box.start[axis] += offset;
    box.extents[axis] = std::min(size, extents[axis] - offset);
    return box;
  }
};

/// The base that an instruction's access would have if the kernel's space began at the box.
inline ir::Word base_at(const ir::Kernel& kernel, std::span<const ir::Word> arguments,
                        const ir::Instruction& user, const Box& box) {
  ir::Word offset = 0;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    offset += box.start[axis] * arguments[kernel.stride_argument(user.slot, axis)];
  }
  return arguments[kernel.base_argument(user.slot)] +
         (offset * (user.step == ir::Step::position ? 1 : size_of(user.dtype)));
}

}  // namespace frit::devices::cpu
