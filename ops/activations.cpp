#include <numbers>

#include <frit/nn.h>

#include "ops/primitives.h"

namespace frit {
namespace {

using ops::widened;

/// What `softplus` adds to `relu`. Split off like this, no exponential overflows.
Tensor softplus_excess(const Tensor& x) { return log1p(exp(-abs(x))); }

}  // namespace

Tensor relu(const Tensor& x) { return maximum(x, 0); }

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return widened(x, [&](const Tensor& v) { return where(v > 0, v, v * negative_slope); });
}

Tensor elu(const Tensor& x, double alpha) {
  return widened(x, [&](const Tensor& v) { return where(v > 0, v, expm1(v) * alpha); });
}

Tensor sigmoid(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return 1 / (1 + exp(-v)); });
}

Tensor log_sigmoid(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return minimum(v, 0) - softplus_excess(v); });
}

Tensor silu(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return v / (1 + exp(-v)); });
}

Tensor softplus(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return relu(v) + softplus_excess(v); });
}

Tensor mish(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return v * tanh(softplus(v)); });
}

Tensor hard_sigmoid(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return clamp(v + 3, 0, 6) / 6; });
}

Tensor hard_swish(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return v * hard_sigmoid(v); });
}

Tensor gelu(const Tensor& x) {
  return widened(x, [](const Tensor& v) { return 0.5 * v * (1 + erf(v * (std::numbers::sqrt2 / 2))); });
}

Tensor gelu_tanh(const Tensor& x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and loses no digits in the negative tail.
  constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double cubic = 0.044715 * slope;
  return widened(x, [](const Tensor& v) { return v / (1 + exp(v * (slope + (cubic * square(v))))); });
}

}  // namespace frit
