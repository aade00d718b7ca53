#include <cmath>

#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

/// `a + b * alpha`, or `a - b * alpha`.
Tensor add_scaled(const Operand& a, const Operand& b, Scalar alpha, bool subtracts) {
  const Tensor& anchor = (a.is_tensor() ? a : b).tensor();
  require(is_float(anchor.dtype()) || !is_float(alpha.dtype()), "alpha is a float");
  if (alpha.as<double>() == 1) return subtracts ? a - b : a + b;
  require_like_elements(alpha, anchor.dtype());
  const Tensor term = b.is_tensor() ? b.tensor() : full({}, b.scalar(), anchor.dtype(), anchor.device());
  return add_scaled(a, cast(term * alpha, anchor.dtype()), 1, subtracts);
}

Tensor divide(const Tensor& a, const Operand& b, std::optional<std::string_view> rounding, const Call& call) {
  if (rounding == "floor") return floor_divide(a, b);
  if (rounding == "trunc") return trunc_divide(a, b);
  require(!rounding, "the rounding mode is unknown");
  return (is_float(a.dtype()) ? a : cast(a, call.default_dtype)) / b;
}

Tensor power(const Operand& base, const Operand& exponent) {
  if (exponent.is_tensor()) return pow(base, exponent);
  const Tensor& x = base.tensor();
  const auto value = exponent.scalar().as<double>();
  require(is_float(x.dtype()) || value >= 0, "an integer has no negative power");
  require_like_elements(exponent.scalar(), x.dtype());
  if (value == 1) return x;
  if (value == 0.5) return sqrt(x);
  if (value == -0.5) return rsqrt(x);
  if (value == -1) return reciprocal(x);
  return value == -2 ? reciprocal(square(x)) : pow(x, exponent);
}

/// From the nearer end, so that a weight of 1 gives `b` exactly.
Tensor interpolate_by(const Tensor& a, const Tensor& b, const Tensor& weight) {
  const Tensor span = b - a;
  return where(abs(weight) < 0.5, a + (weight * span), b - (span * (1 - weight)));
}

Tensor interpolate_by_scalar(const Tensor& a, const Tensor& b, double weight) {
  return std::abs(weight) < 0.5 ? a + ((b - a) * weight) : b - ((b - a) * (1 - weight));
}

Tensor scaled(const Tensor& x, Scalar factor) {
  require_like_elements(factor, x.dtype());
  return factor.as<double>() == 1 ? x : cast(x * factor, x.dtype());
}

Tensor sign_of(const Tensor& x) {
  return x.dtype() == DType::boolean ? x : cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
}

Tensor round_to(const Tensor& x, std::int64_t decimals) {
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return decimals < 0 ? round(x / scale) * scale : round(x * scale) / scale;
}

}  // namespace

Table arithmetic_ops() {
  using enum Typing;
  using In = const Operand&;
  return {
      pointwise(common, "add.Tensor add.Scalar",
                [](In a, In b, Scalar alpha) { return add_scaled(a, b, alpha, false); }),
      pointwise(common, "sub.Tensor sub.Scalar",
                [](In a, In b, Scalar alpha) { return add_scaled(a, b, alpha, true); }),
      pointwise(common, "rsub.Tensor rsub.Scalar",
                [](In a, In b, Scalar alpha) { return add_scaled(b, a, alpha, true); }),
      pointwise(common, "mul.Tensor mul.Scalar", [](In a, In b) { return a * b; }),
      pointwise(real, "div.Tensor div.Scalar", [](In a, In b) { return a / b; }),
      pointwise(common, "div.Tensor_mode div.Scalar_mode", divide),
      pointwise(common, "floor_divide", frit::floor_divide),
      pointwise(common, "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", frit::remainder),
      pointwise(common, "fmod.Tensor fmod.Scalar", frit::fmod),
      pointwise(common, "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", power),
      pointwise(
          common, "addcmul",
          [](const Tensor& x, const Tensor& a, In b, Scalar value) { return x + (scaled(a, value) * b); }),
      pointwise(
          floats, "addcdiv",
          [](const Tensor& x, const Tensor& a, In b, Scalar value) { return x + (scaled(a, value) / b); }),
      pointwise(floats, "lerp.Tensor", interpolate_by),
      pointwise(floats, "lerp.Scalar", interpolate_by_scalar),

      pointwise(exact, "neg", [](const Tensor& x) { return -x; }),
      pointwise(exact, "abs", frit::abs),
      pointwise(exact, "sign sgn", sign_of),
      pointwise(common, "signbit", sign_bit),
      pointwise(real, "copysign.Tensor",
                [](const Tensor& x, const Tensor& sign) { return where(sign_bit(sign), -abs(x), abs(x)); }),
      pointwise(exact, "floor", frit::floor),
      pointwise(exact, "ceil", frit::ceil),
      pointwise(exact, "trunc", frit::trunc),
      pointwise(exact, "round", frit::round),
      pointwise(floats, "round.decimals", round_to),
      pointwise(floats, "frac", [](const Tensor& x) { return x - trunc(x); }),

      pointwise(exact, "bitwise_not", [](const Tensor& x) { return ~x; }),
      pointwise(exact, "bitwise_and.Tensor bitwise_and.Scalar", [](In a, In b) { return a & b; }),
      pointwise(exact, "bitwise_or.Tensor bitwise_or.Scalar", [](In a, In b) { return a | b; }),
      pointwise(exact, "bitwise_xor.Tensor bitwise_xor.Scalar", [](In a, In b) { return a ^ b; }),
      pointwise(exact,
                "bitwise_left_shift.Tensor __lshift__.Tensor __lshift__.Scalar __ilshift__.Tensor "
                "__ilshift__.Scalar",
                [](In a, In b) { return a << b; }),
      pointwise(exact,
                "bitwise_right_shift.Tensor __rshift__.Tensor __rshift__.Scalar __irshift__.Tensor "
                "__irshift__.Scalar",
                [](In a, In b) { return a >> b; }),
  };
}

}  // namespace torch_frit::ops
