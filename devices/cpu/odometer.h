#pragma once

#include <vector>

#include "devices/cpu/point.h"

namespace frit::devices::cpu {

/// The coordinates of an outer point, which advance without a division.
class Odometer {
 public:
  Odometer(const Frame& frame, Value position) : frame_(frame), digits_(frame.kernel.outer_rank) {
    for (int axis = frame.kernel.outer_rank - 1; axis >= 0; --axis) {
      digits_[axis] = codegen::Variable(axis == 0 ? position : position % frame.extent(axis));
      position = position / frame.extent(axis);
    }
  }

  void read(Point& point) const {
    for (std::size_t axis = 0; axis < digits_.size(); ++axis) point.coordinates[axis] = digits_[axis].get();
  }

  /// Along `axis`, and no further than to its end.
  void advance(int axis, Value steps) const {
    for (; axis >= 0; --axis) {
      const Value next = digits_[axis].get() + steps;
      const Value wraps = equal(next, frame_.extent(axis));
      digits_[axis].set(select(wraps, 0, next));
      steps = convert(wraps, DType::i64);
    }
  }

 private:
  const Frame& frame_;
  std::vector<codegen::Variable> digits_;
};

}  // namespace frit::devices::cpu
