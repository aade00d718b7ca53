#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "devices/cpu/hardware.h"
#include "devices/cpu/transpose.h"
#include "support/arithmetic.h"

// The innermost loops of a matrix product. They do not depend on what is fused around them, so they are
// compiled ahead of time, for each matrix unit of each instruction set. Strides count elements, which have
// the size of a sum. So does the depth: an element of a narrow input is a group of terms, filled up with
// zeros.

namespace frit::devices::cpu {

/// An input, with its stride along its own rows or columns, and along the depth.
struct Matrix {
  const std::byte* data = nullptr;
  std::int64_t stride = 0;
  std::int64_t depth_stride = 0;
  /// The windows of a left input have no strides, but an offset for each row and for each step of the depth.
  const std::int64_t* offsets = nullptr;
  const std::int64_t* depth_offsets = nullptr;

  Matrix from(std::int64_t across, std::int64_t deep, std::int64_t element_bytes) const {
    return {data + (((across * stride) + (deep * depth_stride)) * element_bytes), stride, depth_stride};
  }
};

/// As many adjacent columns of the right input as a tile has, up to a whole vector.
struct Panel {
  const std::byte* data;
  std::int64_t depth_stride;
};

/// `c (+)= a * b`. The rows of `c` have unit stride, and room for a whole last vector.
struct Product {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Matrix a;
  std::span<const Panel> b;
  std::int64_t b_first = 0;  ///< The depth at which the panels are entered.
  std::byte* c;
  std::int64_t c_stride;
  bool accumulates;
  /// If set, the panels come from memory, and each run prefetches the next. This is what the last one does.
  const std::byte* b_next = nullptr;
};

struct Microkernels {
  /// The most elements that are summed in registers before they are added to `c`.
  static constexpr std::int64_t max_run = 256;

  int element_bytes;
  int lanes;
  int tile_rows;
  int panel_width;

  /// Takes the depth in runs of `run` elements.
  void (*multiply)(const Product& product, std::int64_t run);
  /// Multiplies each row of `c` by its factor.
  void (*scale_rows)(const Product& product, const std::byte* factors);
  Transpose* transpose;

  std::array<DType, 2> inputs;
  int group = 1;  ///< The terms in an element.
  /// Makes `depth` lines of elements, each from the next `group` lines of terms. A line is `pitch` long,
  /// which is whole vectors. `to` may be one line of elements before `from`.
  void (*zip)(const std::byte* from, std::byte* to, std::int64_t pitch, std::int64_t depth) = nullptr;
  Transpose* transpose_terms;

  int term_bytes() const { return element_bytes / group; }
  std::int64_t elements(std::int64_t terms) const { return ceil_divide(terms, group); }
};

/// For sums of the dtype of one of the matrix units. If none takes those inputs, they get that dtype too.
Microkernels microkernels_for(const Hardware& hardware, DType dtype, std::array<DType, 2> inputs);
inline Microkernels microkernels_for(const Hardware& hardware, DType dtype) {
  return microkernels_for(hardware, dtype, {dtype, dtype});
}

}  // namespace frit::devices::cpu
