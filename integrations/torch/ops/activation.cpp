#include <numbers>

#include <frit/nn.h>

#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

bool uses_tanh(std::string_view approximation) {
  require(approximation == "tanh" || approximation == "none", "the approximation is unknown");
  return approximation == "tanh";
}

Tensor gelu_slope(const Tensor& x, bool with_tanh) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const Tensor squared = square(x);
  if (!with_tanh) {
    return (0.5 * (1 + erf(x * (sqrt2 / 2)))) + (x * exp(squared * -0.5) * (inv_sqrtpi / sqrt2));
  }
  constexpr double linear = 2 * sqrt2 * inv_sqrtpi;
  constexpr double cubic = 0.044715 * linear;
  const Tensor gate = sigmoid(x * (linear + (cubic * squared)));
  return gate * (1 + (x * (1 - gate) * (linear + ((3 * cubic) * squared))));
}

Tensor silu_backward(const Tensor& gradient, const Tensor& x) {
  const Tensor gate = sigmoid(x);
  return gradient * gate * (1 + (x * (1 - gate)));
}

Tensor mish_backward(const Tensor& gradient, const Tensor& x) {
  const Tensor gate = tanh(softplus(x));
  return gradient * (gate + (x * sigmoid(x) * (1 - square(gate))));
}

Tensor scaled_elu(const Tensor& x, double alpha, double scale, double input_scale) {
  return where(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale));
}

Tensor elu_backward(const Tensor& gradient, double alpha, double scale, double input_scale, bool is_result,
                    const Tensor& x) {
  require(!is_result || alpha >= 0, "the input cannot be told from the result");
  const Tensor below = is_result ? x + (alpha * scale) : exp(x * input_scale) * (alpha * scale);
  return gradient * where(x <= 0, below * input_scale, scale);
}

Tensor leaky_relu_backward(const Tensor& gradient, const Tensor& x, double slope, bool is_result) {
  require(!is_result || slope >= 0, "the input cannot be told from the result");
  return where(x > 0, gradient, gradient * slope);
}

Tensor hard_tanh(const Tensor& x, Scalar low, Scalar high) {
  require(is_float(x.dtype()) ||
              (is_signed_integer(x.dtype()) && !is_float(low.dtype()) && !is_float(high.dtype())),
          "the bounds may not fit the dtype");
  for (const Scalar bound : {low, high}) require_like_elements(bound, x.dtype());
  return clamp(x, low, high);
}

Tensor soft_shrink(const Tensor& x, double width) {
  require(width >= 0, "lambda is negative");
  return x - clamp(x, -width, width);
}

Tensors halves(const Tensor& x, std::int64_t dimension) { return split(x, axis_of(x, dimension), 2); }

Tensor gated(const Tensor& x, std::int64_t dimension) {
  const Tensors parts = halves(x, dimension);
  return parts[0] * sigmoid(parts[1]);
}

Tensor gated_backward(const Tensor& gradient, const Tensor& x, std::int64_t dimension) {
  const Tensors parts = halves(x, dimension);
  const Tensor gate = sigmoid(parts[1]);
  return concatenate({gradient * gate, gradient * parts[0] * gate * (1 - gate)}, axis_of(x, dimension));
}

}  // namespace

Table activation_ops() {
  using enum Typing;
  using In = const Tensor&;
  return {
      pointwise(exact, "relu",
                [](In x) {
                  require(x.dtype() != DType::boolean, "it needs numbers");
                  return relu(x);
                }),
      pointwise(exact, "threshold",
                [](In x, Scalar limit, Scalar value) {
                  require_like_elements(value, x.dtype());
                  return cast(where(x <= limit, value, x), x.dtype());
                }),
      pointwise(exact, "threshold_backward",
                [](In gradient, In x, Scalar limit) { return where(x <= limit, 0, gradient); }),
      pointwise(floats, "leaky_relu", frit::leaky_relu),
      pointwise(floats, "leaky_relu_backward", leaky_relu_backward),
      pointwise(floats, "_prelu_kernel", [](In x, In slope) { return where(x > 0, x, x * slope); }),
      pointwise(floats, "_prelu_kernel_backward",
                [](In gradient, In x, In slope) {
                  return Tensors{where(x > 0, gradient, gradient * slope), where(x > 0, 0, gradient * x)};
                }),
      pointwise(floats, "elu", scaled_elu),
      pointwise(floats, "elu_backward", elu_backward),
      pointwise(floats, "gelu",
                [](In x, std::string_view form) { return uses_tanh(form) ? gelu_tanh(x) : gelu(x); }),
      pointwise(
          floats, "gelu_backward",
          [](In gradient, In x, std::string_view form) { return gradient * gelu_slope(x, uses_tanh(form)); }),
      pointwise(real, "sigmoid", frit::sigmoid),
      pointwise(floats, "sigmoid_backward", [](In gradient, In y) { return gradient * (1 - y) * y; }),
      pointwise(floats, "tanh_backward", [](In gradient, In y) { return gradient * (1 - square(y)); }),
      pointwise(floats, "silu", frit::silu),
      pointwise(floats, "silu_backward", silu_backward),
      pointwise(floats, "mish", frit::mish),
      pointwise(floats, "mish_backward", mish_backward),
      on_floats("log_sigmoid_forward", [](In x) { return Tensors{log_sigmoid(x), exp(-abs(x))}; }),
      pointwise(floats, "log_sigmoid_backward", [](In gradient, In x) { return gradient * sigmoid(-x); }),
      pointwise(floats, "softplus",
                [](In x, double beta, double limit) {
                  return where(x * beta > limit, x, softplus(x * beta) / beta);
                }),
      pointwise(floats, "softplus_backward",
                [](In gradient, In x, double beta, double limit) {
                  return where(x * beta > limit, gradient, gradient * sigmoid(x * beta));
                }),
      pointwise(exact, "hardtanh", hard_tanh),
      pointwise(floats, "hardtanh_backward",
                [](In gradient, In x, double low, double high) {
                  return where((x <= low) | (x >= high), 0, gradient);
                }),
      pointwise(floats, "hardsigmoid", frit::hard_sigmoid),
      pointwise(floats, "hardsigmoid_backward",
                [](In gradient, In x) { return where(abs(x) < 3, gradient / 6, 0); }),
      pointwise(floats, "hardswish", frit::hard_swish),
      pointwise(floats, "hardswish_backward",
                [](In gradient, In x) {
                  return where(x <= -3, 0, where(x < 3, gradient * ((x / 3) + 0.5), gradient));
                }),
      pointwise(floats, "hardshrink", [](In x, double width) { return where(abs(x) <= width, 0, x); }),
      pointwise(floats, "softshrink", soft_shrink),
      pointwise(floats, "hardshrink_backward softshrink_backward",
                [](In gradient, In x, double width) { return where(abs(x) <= width, 0, gradient); }),
      on_floats("glu", gated, Strides::like_first),
      on_floats("glu_backward", gated_backward),
  };
}

}  // namespace torch_frit::ops
