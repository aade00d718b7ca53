#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>

#include "ir/kernel.h"

// Restates the launches that are meant for a BLAS library in its column-major terms.

namespace frit::devices::driver_api {

/// `result[b] = left[b] * right[b]`, of [rows, depth] by [depth, columns], for each of `batches`.
struct MatmulShape {
  struct Matrix {
    DType dtype = DType::f32;
    bool transposed = false;  ///< Stored by rows. The result never is.
    std::int64_t leading_stride = 0;
    std::int64_t batch_stride = 0;
    int alignment = 0;  ///< Of each batch, in bytes. The result's holds for the bias too.

    auto operator<=>(const Matrix&) const = default;
  };

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t batches = 1;
  std::array<Matrix, 3> matrices;  ///< Left, right and result.
  bool allows_tf32 = false;
  bool has_bias = false;  ///< One for each row, in the result's dtype.
  bool has_relu = false;

  auto operator<=>(const MatmulShape&) const = default;
};

struct MatmulCall {
  MatmulShape shape;
  std::array<ir::Word, 3> addresses{};
  ir::Word bias = 0;

  friend bool operator==(const MatmulCall&, const MatmulCall&) = default;
};

/// For a kernel that `is_for_library`. Nothing if the launch is one that a library cannot take after all.
std::optional<MatmulCall> matmul_call(const ir::Kernel& kernel, std::span<const ir::Word> arguments);

}  // namespace frit::devices::driver_api
