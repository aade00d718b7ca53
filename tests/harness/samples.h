#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <frit/frit.h>

#include "tests/harness/harness.h"

namespace frit::test {

using Values = std::vector<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A tensor on the device under test. Its values are converted on the host, so making one runs no kernel.
Tensor tensor(const Values& values, const Dims& shape, DType dtype = DType::f32);
Tensor vector(const Values& values, DType dtype = DType::f32);

/// 0, 1, 2, ... in row-major order.
Tensor counting(const Dims& shape, DType dtype = DType::f32);

/// Scrambled values that every dtype of the kind holds exactly: floats in (-2, 2), integers in [-125, 125]
/// (which wrap if unsigned), or booleans.
Tensor sample(const Dims& shape, DType dtype = DType::f32, int seed = 0);

/// Scrambled integers in [0, size).
Tensor sample_indices(const Dims& shape, std::int64_t size, DType dtype = DType::i64);

/// A `sample` of rank 1 or more whose axes lie in reverse order, the first of them backwards and with gaps.
Tensor strided_sample(const Dims& shape, DType dtype = DType::f32, int seed = 0);

/// A copy of `[images, channels, height, width]` with each pixel's channels side by side.
inline Tensor channels_last(const Tensor& x) {
  return permute(clone(permute(x, {0, 2, 3, 1})), {0, 3, 1, 2});
}

Values values(const Tensor& x);

/// As `f32[2,2] 1 -0 nan 0.5`, with enough digits to tell any two f32 apart.
std::string text(const Tensor& x);

/// How many kernels it takes to compute the tensor that `work` returns.
std::int64_t kernels(const std::function<Tensor()>& work);

/// A bound on `relative_error` for a short sum that is rounded to that dtype.
double tolerance_for(DType dtype);

/// Whether to run case `index` of a matrix: one in `period`, or all under `--full`.
inline bool is_sampled(std::size_t index, std::size_t period) { return full() || index % period == 0; }

}  // namespace frit::test

/// Checks that a call throws `InvalidArgument` with exactly this message.
#define CHECK_REJECTS(call, message) \
  CHECK_THROWS_MATCHES(call, frit::InvalidArgument, Catch::Message(message))
