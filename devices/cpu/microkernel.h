#pragma once

#include <array>
#include <cstdint>

#include "devices/cpu/hardware.h"
#include "devices/cpu/transpose.h"

// The innermost loops of a contraction. They do not depend on what is fused around them, so they are compiled
// ahead of time, once for each vector unit.

namespace frit::devices::cpu {

/// `c (+)= a * b`, for a tile of `c` that fits in registers. Strides count elements; `b` and `c` have unit
/// stride along their rows.
template <class T>
struct TileProduct {
  std::int64_t depth;
  const T* a;
  std::int64_t a_row_stride;
  std::int64_t a_depth_stride;
  const T* b;
  std::int64_t b_depth_stride;
  T* c;
  std::int64_t c_row_stride;
  bool accumulates;
};

template <class T>
struct Microkernels {
  static constexpr int max_rows = 6;

  int lanes;
  int max_vectors;  ///< Across a tile.

  /// By rows - 1 and vectors - 1.
  std::array<std::array<void (*)(const TileProduct<T>&), 4>, max_rows> multiply;

  Transpose* transpose;
};

/// For float and double.
template <class T>
Microkernels<T> microkernels_for(VectorUnit unit);

}  // namespace frit::devices::cpu
