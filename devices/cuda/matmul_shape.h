#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>

#include "ir/kernel.h"

// Restates the launches that are meant for a BLAS library in its column-major terms.

namespace frit::devices::cuda {

/// `result[b] = left[b] * right[b]`, of [rows, depth] by [depth, columns], for each of `batches`.
struct MatmulShape {
  struct Matrix {
    DType dtype = DType::f32;
    bool transposed = false;  ///< Stored by rows. The result never is.
    std::int64_t leading_stride = 0;
    std::int64_t batch_stride = 0;
    int alignment = 0;  ///< Of every address that a call is given, in bytes.

    auto operator<=>(const Matrix&) const = default;
  };

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t batches = 1;
  std::array<Matrix, 3> matrices;  ///< Left, right and result.

  auto operator<=>(const MatmulShape&) const = default;
};

/// A launch as `repeats` library calls: batch axes that do not merge into one take a call for each index.
struct MatmulCalls {
  MatmulShape shape;
  std::array<ir::Word, 3> addresses{};
  std::int64_t repeats = 1;
  std::array<std::int64_t, 3> repeat_bytes{};
};

/// For a kernel that `is_for_library`. Nothing if the launch has strides that a library cannot take.
std::optional<MatmulCalls> matmul_calls(const ir::Kernel& kernel, std::span<const ir::Word> arguments);

}  // namespace frit::devices::cuda
