#include <algorithm>

#include <frit/convolution.h>
#include <frit/creation.h>
#include <frit/indexing.h>

#include "ops/primitives.h"
#include "ops/sliding_window.h"

// Every mode is separable, so the axes are resized one after another. The last goes first: a gather along it
// is the slowest, and before enlarging it has the fewest rows.

namespace frit {
namespace {

/// The weight of a sample at a distance of at most 1 if `is_near`, and otherwise from 1 to 2.
Tensor cubic_weight(const Tensor& distance, bool is_near) {
  constexpr double a = -0.75;
  if (is_near) return ((((a + 2) * distance) - (a + 3)) * square(distance)) + 1;
  return a * (distance - 1) * square(distance - 2);
}

Tensor resample(const Tensor& x, int axis, std::int64_t outputs, Interpolation mode, bool align_corners) {
  const std::int64_t inputs = x.shape()[axis];
  const DType dtype = ops::position_dtype(2 * (std::min<std::int64_t>(inputs, 1 << 30) + 1) * outputs);
  const Tensor numbers = ops::iota_along(axis, outputs, x.rank(), dtype, x.device());
  if (mode == Interpolation::nearest) return gather(x, axis, trunc_divide(numbers * inputs, outputs));

  // Each output's position, plus 1 so that it is positive, as an exact fraction.
  const std::int64_t denominator = align_corners ? std::max<std::int64_t>(outputs - 1, 1) : 2 * outputs;
  const Tensor numerators =
      align_corners ? (numbers * (inputs - 1)) + denominator : (numbers * (2 * inputs)) + (inputs + outputs);
  const Tensor next = trunc_divide(numerators, denominator);
  const Tensor past = cast(numerators - (next * denominator), x.dtype()) / denominator;
  const auto sample = [&](std::int64_t step) {
    return gather(x, axis, clamp(next + (step - 1), 0, inputs - 1));
  };

  if (mode == Interpolation::linear) return (sample(0) * (1 - past)) + (sample(1) * past);
  Tensor total = sample(-1) * cubic_weight(past + 1, false);
  total = total + (sample(0) * cubic_weight(past, true));
  total = total + (sample(1) * cubic_weight(1 - past, true));
  return total + (sample(2) * cubic_weight(2 - past, false));
}

}  // namespace

Tensor interpolate(const Tensor& x, const Dims& sizes, Interpolation mode, bool align_corners) {
  ops::require_defined("interpolate", x);
  const int rank = ops::spatial_rank("interpolate", x.shape());
  const Dims outputs = ops::per_spatial_axis("interpolate", "size", sizes, rank, 1);
  if (std::ranges::count(x.shape().begin() + ops::leading_axes, x.shape().end(), 0) > 0) {
    fail("interpolate: {} has an empty spatial axis", to_string(x));
  }
  if (align_corners && mode == Interpolation::nearest) fail("interpolate: nearest has no corners to align");
  const auto resize = [&](Tensor image) {
    for (int i = rank - 1; i >= 0; --i) {
      image = resample(image, ops::leading_axes + i, outputs[i], mode, align_corners);
    }
    return image;
  };
  return mode == Interpolation::nearest ? resize(x) : ops::widened(x, resize);
}

}  // namespace frit
