// Functions that grow or saturate as e^x does. Each writes e^x as 2^n e^r with |r| <= ln(2) / 2, takes e^r
// from a polynomial, and builds 2^n from bits. Arguments are clamped to where the result stops changing, so
// overflow, underflow and infinities need no cases of their own.

#include <numbers>

#include "devices/codegen/math/coefficients.h"
#include "devices/codegen/math/format.h"
#include "devices/codegen/math/transcendental.h"

namespace frit::codegen {
namespace {

/// `rate * x = n ln(2) + rate * r`, where `rate` is plus or minus a power of two.
struct Octaves {
  Octaves(Value x, double rate, int shift) {
    const Format format(x);
    const double rounder = format.rounder() + format.bias() + shift;
    const Value sum = fma(x, rate * std::numbers::log2e, rounder);
    const std::span<const double> ln2 = coefficients::ln2.like(x);
    n = sum - rounder;
    power = format.power_of_two(bits_of(sum));
    rough_r = fma(n, -ln2[0] / rate, x);
    r = fma(n, -ln2[1] / rate, rough_r);
  }
  explicit Octaves(Value x) : Octaves(x, 1, 0) {}

  Value n;
  Value power;  ///< `2^(n + shift)`, if that is normal.
  Value r;
  Value rough_r;  ///< An instruction cheaper, and enough for a result that flattens out as `n` grows.
};

/// Past these, e^x and even its half are infinite, or e^x is zero.
double overflow_limit(Value x) { return Format(x).pick(90, 711); }
double underflow_limit(Value x) { return Format(x).pick(-110, -750); }

Value clamp_to_range(Value x) { return at_least(at_most(x, overflow_limit(x)), underflow_limit(x)); }

Value small_expm1(Value r) { return fma(r * r, polynomial(r, coefficients::expm1), r); }

// (e^a + sign e^-a) / 2 = 2^(n-1) ((1 + t) cosh r + (1 - t) sinh r), with t = sign 4^-n. It takes no
// division, and at n = 0 it is the series itself, so nothing cancels.
Value hyperbolic(Value x, double sign) {
  const Format format(x);
  const Octaves octaves(at_most(abs(x), overflow_limit(x)));
  const Value r = octaves.r;
  const Value square = r * r;
  const Value t =
      format.power_of_two(bits_of(fma(at_most(octaves.n, 32), -2, format.rounder() + format.bias())));
  const Value even_weight = fma(t, sign, 1);
  const Value odd_weight = fma(t, -sign, 1);
  const Value tail = fma(even_weight, polynomial(square, coefficients::cosh),
                         odd_weight * r * polynomial(square, coefficients::sinh));
  return ldexp(fma(square, tail, fma(odd_weight, r, even_weight)), octaves.n - 1);
}

}  // namespace

Value math::exp(Value x) {
  const Octaves octaves(clamp_to_range(x));
  const Value r = octaves.r;
  return ldexp(fma(r, fma(r, polynomial(r, coefficients::expm1), 1), 1), octaves.n);
}

Value math::exp(Wide x) {
  const Value clamped = clamp_to_range(x.high);
  const Octaves octaves(clamped);
  const Value low =
      fma(octaves.n, -coefficients::ln2.like(clamped)[1], select(equal(clamped, x.high), x.low, 0));
  const Wide r = exact_ordered_sum(octaves.rough_r, low);
  const Wide head = exact_ordered_sum(r.high.like(1), r.high);
  const Value rest =
      fma(r.high * r.high, polynomial(r.high, coefficients::expm1), fma(r.low, head.high, head.low));
  return ldexp(head.high + rest, octaves.n);
}

// At the limit, 2^n has the bits of 0.
Value math::weight(Value x) {
  const Octaves octaves(at_least(x, Format(x).pick(-88, -709)));
  const Value r = octaves.r;
  return fma(r, fma(r, polynomial(r, coefficients::expm1), 1), 1) * octaves.power;
}

Value math::expm1(Value x) {
  // The result is built at half its size, since 2^n overflows just before it does.
  const Octaves octaves(at_least(at_most(x, Format(x).pick(89.0, 710.0)), -40), 1, -1);
  const Value half = fma(octaves.power, small_expm1(octaves.r), octaves.power - 0.5);
  return select(abs(x) < two_to(-60), x, half + half);
}

Value math::sinh(Value x) { return copy_sign(hyperbolic(x, -1), x); }
Value math::cosh(Value x) { return hyperbolic(x, 1); }

// With q = r coth r, e^2r = (q + r) / (q - r). Then tanh = (2^n e^2r - 1) / (2^n e^2r + 1) becomes the single
// quotient below, in which q needs only two terms for f32. It never exceeds 1, and small arguments get r / q.
Value math::tanh(Value x) {
  const Octaves octaves(at_most(abs(x), 20), 2, -1);
  const Value r = octaves.rough_r;
  const Value q = even_series(r * r, coefficients::x_coth);
  const Value growth = octaves.power - 0.5;
  return copy_sign(fma(growth, q + r, r) / fma(growth, q + r, q), x);
}

// -log(erfc) is nearly a parabola, and matters less the larger it gets, so one polynomial covers every x.
Value math::erf(Value x) {
  const Value a = at_most(abs(x), Format(x).pick(4, 6));
  const Octaves octaves(-fma(a, polynomial(a, coefficients::erf), a));
  return copy_sign(fma(octaves.power, small_expm1(octaves.rough_r), octaves.power - 1), x);
}

}  // namespace frit::codegen
