#include "devices/codegen/math/emulation.h"

#include "devices/codegen/math/format.h"
#include "devices/codegen/math/wide.h"

namespace frit::codegen {
namespace {

constexpr int f16_dropped_bits = 13;
constexpr std::uint32_t f16_infinity = 0x7c00;
constexpr std::uint32_t f16_sign = 0x8000;
constexpr std::uint32_t f16_rebias = (127 - 15) << 23;

/// An f64 as two parts of 26 bits, whose products are exact.
Wide halves_of(Value a) {
  constexpr std::int64_t unit = 1 << 27;
  const Value high = bit_cast((bits_of(a) + (unit / 2)) & -unit, DType::f64);
  return {high, a - high};
}

Value fma_in_halves(Value a, Value b, Value c) {
  const Wide x = halves_of(a);
  const Wide y = halves_of(b);
  const Value product = a * b;
  const Value lost = (x.high * y.high) - product + (x.high * y.low) + (x.low * y.high) + (x.low * y.low);
  const Wide sum = exact_sum(product, c);
  const Value correction = sum.low + lost;
  // The correction is NaN beside an infinity, and a zero one would lose the sign of -0.
  return select(abs(correction) > 0, sum.high + correction, sum.high);
}

}  // namespace

Value emulated::fma(Value a, Value b, Value c) {
  if (a.dtype() == DType::f32) {
    return convert((convert(a, DType::f64) * convert(b, DType::f64)) + convert(c, DType::f64), DType::f32);
  }
  // Near the top of the range, partial products would overflow where the result does not.
  const Value large = abs(a * b) > two_to(1000);
  const Value shrink = select(large, a.like(0.25), 1);
  return fma_in_halves(a, b * shrink, c * shrink) * select(large, a.like(4), 1);
}

Value emulated::round_to_even(Value a) {
  const double all_whole = two_to(Format(a).fraction_bits());
  return select(abs(a) < all_whole, copy_sign(abs(a) + all_whole - all_whole, a), a);
}

Value emulated::floor(Value a) {
  const Value nearest = emulated::round_to_even(a);
  return select(nearest > a, nearest - 1, nearest);
}

Value emulated::ceil(Value a) { return -emulated::floor(-a); }
Value emulated::trunc(Value a) { return copy_sign(emulated::floor(abs(a)), a); }

// Two factors, since one cannot reach the subnormals or infinity. Only the second product rounds.
Value emulated::ldexp(Value a, Value exponent) {
  const Format format(a);
  const Value both = bits_of(exponent + (format.rounder() + (2 * format.bias())));
  const Value first = both >> 1;
  return a * format.power_of_two(first) * format.power_of_two(both - first);
}

Value emulated::f16_to_f32(Value bits) {
  const Value word = convert(bits, DType::i32);
  const Value magnitude = word & (f16_sign - 1);
  const Value moved = magnitude << f16_dropped_bits;
  const Value normal = select(magnitude < f16_infinity, moved + f16_rebias, moved + (2 * f16_rebias));
  const Value subnormal = convert(magnitude, DType::f32) * two_to(-24);
  return flip_sign(select(magnitude < 0x400, subnormal, bit_cast(normal, DType::f32)), bits_of(word << 16));
}

Value emulated::f32_to_f16(Value a) {
  const Value magnitude = abs(a);
  const Value bits = bits_of(magnitude);
  const Value below_half = ((bits >> f16_dropped_bits) & 1) + 0xfff;
  const Value normal = at_most((bits - f16_rebias + below_half) >> f16_dropped_bits, f16_infinity);
  // The last place of 0.5 is the smallest f16, so the addition does the rounding.
  const Value subnormal = bits_of(magnitude + 0.5) & 0x7ff;
  const Value result = select(is_nan(a), 0x7e00, select(magnitude < two_to(-14), subnormal, normal));
  return convert(result | ((bits_of(a) >> 16) & f16_sign), DType::u16);
}

}  // namespace frit::codegen
