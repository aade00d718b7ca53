// Functions that are logarithms at heart. Each writes its argument as 2^e (1 + f), with 1 + f within a factor
// of sqrt(2) of 1, so that e ln(2) and log(1 + f) never cancel by more than a bit.

#include <numbers>

#include "devices/codegen/math/coefficients.h"
#include "devices/codegen/math/format.h"
#include "devices/codegen/math/transcendental.h"

namespace frit::codegen {
namespace {

/// `2^exponent (1 + fraction)`.
struct Binade {
  Value exponent;
  Value fraction;
};

/// Splits a positive normal `x`. The exponent is the biased one plus `Format::rounder`, less `offset`.
Binade split_normal(Value x, Value offset) {
  const Format format(x);
  const Value lowest = bits_of(x.like(std::numbers::sqrt2 / 2));
  // Moving the bits makes the exponent field step up at sqrt(2) in place of 2.
  const Value moved = bits_of(x) + (bits_of(x.like(1)) - lowest);
  const Value field = format.from_bits((moved >> format.fraction_bits()) | bits_of(x.like(format.rounder())));
  return {field - offset, format.from_bits((moved & format.fraction_mask()) + lowest) - 1};
}

Binade split(Value x) {
  const Format format(x);
  const int lift = format.fraction_bits();
  const Value subnormal = x < format.smallest_normal();
  const double offset = format.rounder() + format.bias();
  return split_normal(select(subnormal, x * two_to(lift), x),
                      select(subnormal, x.like(offset + lift), offset));
}

/// `logarithm` where `x` is positive and finite, and what log(x) is elsewhere.
Value with_special_cases(Value x, Value logarithm) {
  return select(x > 0, select(x < infinity, logarithm, x),
                select(equal(x, 0), x.like(-infinity), not_a_number));
}

Value log_of(Binade x) {
  const Value f = x.fraction;
  return fma(x.exponent, std::numbers::ln2, fma(f * f, polynomial(f, coefficients::log1p), f));
}

/// `log(1 + f)` times a constant.
Value log_of_fraction(Value f, Wide factor) {
  const Value beyond_linear = f * f * polynomial(f, coefficients::log1p);
  return fma(f, factor.high, fma(beyond_linear, factor.high, f * factor.low));
}

/// `log(1 + x)`, but for the sign of a zero; plus `doublings * ln(2)` if that is given.
Value scaled_log1p(Value x, Value doublings = {}) {
  const Format format(x);
  const double offset = format.rounder() + format.bias();
  const Value sum = x + 1;
  const Binade parts = split_normal(sum, x.like(offset));
  // What the sum lost goes back into the fraction. For a small x, that makes the fraction x itself.
  const Value scale = format.power_of_two(bits_of(offset - at_most(parts.exponent, format.bias())));
  const Value fraction = fma(x - (sum - 1), scale, parts.fraction);
  return with_special_cases(sum, log_of({doublings ? parts.exponent + doublings : parts.exponent, fraction}));
}

/// `log(1 + excess)`, where that is `log(2 x)` for an `x` so large that `excess` may have overflowed.
Value inverse_hyperbolic(Value x, Value excess) {
  const Value huge = x > two_to(60);
  return scaled_log1p(select(huge, x, excess), select(huge, x.like(1), 0));
}

// `pow` multiplies the error of its logarithm by up to 745, so this has a dozen bits to spare. It is
// 2 atanh(s) with s = f / (2 + f), whose first two terms are summed in twice the precision.
Wide wide_log(Value x) {
  const auto [exponent, f] = split(x);
  const Value reciprocal = 1 / (f + 2);
  const Value s = f * reciprocal;
  const Value s_low = fma(-s, f, fma(s, -2, f)) * reciprocal;
  const Wide square = exact_product(s, s);
  const Wide third = coefficients::third.wide_like(x);
  const Wide series = exact_ordered_sum(
      third.high, fma(square.high, polynomial(square.high, coefficients::atanh), third.low));
  // The derivative 1 / (1 - s^2) carries the low part of s through.
  const Wide half =
      ordered_sum({s, fma(s_low, fma(square.high, square.high, square.high), s_low)}, square * s * series);
  const Wide sum = ordered_sum(coefficients::ln2.wide_like(x) * exponent, {half.high * 2, half.low * 2});
  return {with_special_cases(x, sum.high), sum.low};
}

}  // namespace

Value math::log(Value x) { return with_special_cases(x, log_of(split(x))); }

Value math::log1p(Value x) { return copy_sign(scaled_log1p(x), x); }

Value math::log2(Value x) {
  const auto [exponent, f] = split(x);
  return with_special_cases(x, exponent + log_of_fraction(f, coefficients::log2_of_e.wide_like(x)));
}

// All but the last rounding is far below the spacing of whole numbers' neighbours, so powers of ten are
// exact.
Value math::log10(Value x) {
  const auto [exponent, f] = split(x);
  const Wide of_two = coefficients::log10_of_2.wide_like(x);
  const Value rest = fma(exponent, of_two.low, log_of_fraction(f, coefficients::log10_of_e.wide_like(x)));
  return with_special_cases(x, fma(exponent, of_two.high, rest));
}

Value math::asinh(Value x) {
  const Value a = abs(x);
  return copy_sign(inverse_hyperbolic(a, fma(a, a / (1 + sqrt(fma(a, a, 1))), a)), x);
}

Value math::acosh(Value x) {
  const Value t = x - 1;
  return select(x < 1, not_a_number, inverse_hyperbolic(x, t + sqrt(fma(t, t, t + t))));
}

Value math::atanh(Value x) {
  const Value a = abs(x);
  return copy_sign(scaled_log1p((a + a) / (1 - a)) * 0.5, x);
}

Value math::pow(Value x, Value y) {
  const Value a = abs(x);
  const Value power = exp(wide_log(a) * y);
  const Value whole = equal(trunc(y), y);
  const Value odd = whole & not_equal(trunc(y * 0.5), y * 0.5);
  const Value real = whole | ~(x < 0) | equal(a, infinity);
  // Here the exponent above was zero times infinity, or NaN.
  const Value one = equal(y, 0) | equal(x, 1) | (equal(a, 1) & whole);
  const Value magnitude = select(one, 1, select(real, power, not_a_number));
  return select(odd, copy_sign(magnitude, x), magnitude);
}

}  // namespace frit::codegen
