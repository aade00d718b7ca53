#include <cmath>
#include <numbers>

#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

Tensor log2_add_exp2(const Tensor& a, const Tensor& b) {
  return where(isinf(a) & (a == b), a, maximum(a, b) + (log1p(pow(2, -abs(a - b))) * std::numbers::log2e));
}

/// `x * logarithm`, which is 0 where `x` is, unless `y` is NaN.
Tensor times_logarithm(const Tensor& x, const Tensor& y, const Tensor& logarithm) {
  return where((x == 0) & ~isnan(y), 0, x * logarithm);
}

Tensor logit(const Tensor& x, std::optional<double> epsilon) {
  const bool clamps = epsilon && *epsilon >= 0;
  const Tensor chance = clamps ? where(x < *epsilon, *epsilon, minimum(x, 1 - *epsilon)) : x;
  return log(chance / (1 - chance));
}

Tensor logit_backward(const Tensor& gradient, const Tensor& x, std::optional<double> epsilon) {
  const bool clamps = epsilon && *epsilon >= 0;
  const double least = clamps ? *epsilon : 0;
  return where((x < least) | (x > 1 - least), clamps ? 0 : not_a_number, gradient / (x * (1 - x)));
}

Tensor sinc(const Tensor& x) {
  const Tensor angle = x * std::numbers::pi;
  return where(x == 0, 1, sin(angle) / angle);
}

Complex join_parts(const Tensor& real, const Tensor& imag) {
  require(is_float(real.dtype()), "it needs floats");
  require_same_dtype(real, {&imag});
  const Dims shape = broadcast_shape(real.shape(), imag.shape());
  return {expand(real, shape), expand(imag, shape)};
}

}  // namespace

Table function_ops() {
  using enum Typing;
  using In = const Tensor&;
  return {
      pointwise(real, "reciprocal", frit::reciprocal),
      pointwise(real, "sqrt", frit::sqrt),
      pointwise(real, "rsqrt", frit::rsqrt),
      pointwise(real, "exp", frit::exp),
      pointwise(real, "exp2", [](In x) { return pow(2, x); }),
      pointwise(real, "expm1", frit::expm1),
      pointwise(real, "log", frit::log),
      pointwise(real, "log2", frit::log2),
      pointwise(real, "log10", frit::log10),
      pointwise(real, "log1p", frit::log1p),
      pointwise(real, "erf", frit::erf),
      pointwise(real, "sin", frit::sin),
      pointwise(real, "cos", frit::cos),
      pointwise(real, "tan", frit::tan),
      pointwise(real, "asin", frit::asin),
      pointwise(real, "acos", frit::acos),
      pointwise(real, "atan", frit::atan),
      pointwise(real, "atan2", frit::atan2),
      pointwise(real, "sinh", frit::sinh),
      pointwise(real, "cosh", frit::cosh),
      pointwise(real, "tanh", frit::tanh),
      pointwise(real, "asinh", frit::asinh),
      pointwise(real, "acosh", frit::acosh),
      pointwise(real, "atanh", frit::atanh),
      pointwise(real, "sinc", sinc),
      pointwise(real, "angle",
                [](In x) { return where(isnan(x), x, cast(x < 0, x.dtype()) * std::numbers::pi); }),
      pointwise(floats, "hypot", hypotenuse),
      pointwise(as_given, "complex", join_parts),
      pointwise(as_given, "polar",
                [](In length, In angle) {
                  require_same_dtype(length, {&angle});
                  return join_parts(length * cos(angle), length * sin(angle));
                }),
      pointwise(as_given, "_conj_physical conj_physical.out conj_physical_", [](In x) { return x; }),
      pointwise(floats, "logaddexp", log_add_exp),
      pointwise(floats, "logaddexp2", log2_add_exp2),
      pointwise(real, "xlogy.Tensor", [](In x, In y) { return times_logarithm(x, y, log(y)); }),
      pointwise(real, "special_xlog1py", [](In x, In y) { return times_logarithm(x, y, log1p(y)); }),
      pointwise(real, "special_entr",
                [](In x) { return where(x < 0, -infinity, times_logarithm(-x, x, log(x))); }),
      pointwise(real, "logit", logit),
      pointwise(floats, "logit_backward", logit_backward),
  };
}

}  // namespace torch_frit::ops
