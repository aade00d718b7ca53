#pragma once

#include <cstdint>

#include "devices/cpu/hardware.h"

// The three transforms of Winograd's F(4 x 4, 3 x 3), compiled ahead of time for each instruction set.
//
// A patch of 6 x 6 pixels and a window of 3 x 3 taps are both evaluated at 6 x 6 points. The products there
// are interpolated to a tile of 4 x 4 results. That takes 36 multiplications, where the plain sums take 144.

namespace frit::devices::cpu {

/// A small square of lines of floats. Each place in the lines is transformed on its own.
template <class T>
struct Square {
  T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  T* at(std::int64_t row, std::int64_t column) const {
    return data + (row * row_stride) + (column * column_stride);
  }
};

struct WinogradTransforms {
  static constexpr std::int64_t taps = 3;
  static constexpr std::int64_t tile = 4;
  static constexpr std::int64_t patch = tile + taps - 1;

  // A line is at least one vector long.
  void (*evaluate_pixels)(Square<const float> from, Square<float> to, std::int64_t length);
  void (*evaluate_taps)(Square<const float> from, Square<float> to, std::int64_t length);
  /// Returns whether all the results are finite.
  bool (*interpolate)(Square<const float> from, Square<float> to, std::int64_t length);
};

WinogradTransforms winograd_transforms_for(VectorUnit unit);

}  // namespace frit::devices::cpu
