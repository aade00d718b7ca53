#include "devices/codegen/math/arithmetic.h"

#include <algorithm>
#include <array>

#include "devices/codegen/builder.h"
#include "devices/codegen/math/format.h"

namespace frit::codegen {
namespace {

/// A divisor that cannot trap: 1 stands in for 0 and -1.
Value safe_divisor(Value b) {
  return select(is_signed_integer(b.dtype()) ? bits_of(b + 1) <= 1 : equal(b, 0), 1, b);
}

Value quotient(Value a, Value divisor) {
  // No machine divides vectors of integers, but a float with bits to spare gives the same quotient. Scalar
  // code, which is what GPUs run, stays off f64.
  const int size = size_of(a.dtype());
  if (size == 8 || std::max(a.lanes(), divisor.lanes()) == 1) return a / divisor;
  const DType real = size == 4 ? DType::f64 : DType::f32;
  return convert(convert(a, real) / convert(divisor, real), a.dtype());
}

// Long division, nearly a significand at a time. Each step divides by `b` times a power of two, chosen so
// that the quotient is a whole float; one FMA then gives the exact remainder. Most inputs take one step.
Value float_fmod(Value a, Value b) {
  const Format format(a);
  const Value divisor = abs(b);
  const Value defined = is_finite(a) & (divisor > 0);
  const Value normalised = select(divisor < 1, divisor * two_to(format.fraction_bits()), divisor);
  const Value fraction = bits_of(normalised) & format.fraction_mask();
  const Variable remainder(select(defined, abs(a), not_a_number));
  a.builder().loop_while(
      [&] { return any_lane(remainder.get() >= divisor); },
      [&] {
        const Value rest = remainder.get();
        const Value exponent = bits_of(at_least(rest, format.smallest_normal())) & ~format.fraction_mask();
        const Value step =
            greater(format.from_bits(exponent | fraction) * two_to(-format.fraction_bits()), divisor);
        const Value next = fma(-trunc(rest / step), step, rest);
        // The quotient may have been rounded up to a whole number.
        remainder.set(select(rest >= divisor, select(next < 0, next + step, next), rest));
      });
  return copy_sign(remainder.get(), a);
}

bool has_extremes(Value x) { return x.dtype() == DType::f32 && x.builder().instructions().f32_extremes; }

Value in_shift_range(Value count) { return bits_of(count) < width_of(count.dtype()); }

}  // namespace

// Choosing in both orders gives the same value twice, except for zeros and NaNs, where it gives both inputs.
// The OR of their bits is then -0 or a NaN, as it should be.
Value math::minimum(Value a, Value b) {
  if (!is_float(a.dtype())) return a.dtype() == DType::boolean ? a & b : lesser(a, b);
  if (has_extremes(a)) return ieee_minimum(a, b);
  return Format(a).from_bits(bits_of(lesser(a, b)) | bits_of(lesser(b, a)));
}

// As `minimum`, but where the signs differ the result is positive.
Value math::maximum(Value a, Value b) {
  if (!is_float(a.dtype())) return a.dtype() == DType::boolean ? a | b : greater(a, b);
  if (has_extremes(a)) return ieee_maximum(a, b);
  if (a.lanes() < b.lanes()) std::swap(a, b);
  const Format format(a);
  if (b.lanes() < a.lanes()) {  // As in ReLU. What follows from the bound alone is then outside the loop.
    const Value bound = bits_of(b);
    const Value kept = bound | (format.sign_mask() - 1);
    return format.from_bits((bits_of(greater(b, a)) & kept) | select(is_nan(b), bound, 0));
  }
  const Value one = bits_of(greater(a, b));
  const Value other = bits_of(greater(b, a));
  // One lane would cross to the integer registers for the mask, and back, at each step of a scan.
  if (a.lanes() == 1) {
    const Value either = format.from_bits(one | other);
    return select(is_nan(either), either, format.from_bits(one & other));
  }
  return format.from_bits((one | other) ^ ((one ^ other) & format.sign_mask()));
}

Value math::magnitude(Value x) { return is_float(x.dtype()) ? abs(x) : select(x < 0, -x, x); }

Value math::sign(Value x) { return select(x > 0, 1, select(x < 0, -1, x)); }

Value math::divide(Value a, Value b) {
  if (is_float(a.dtype())) return a / b;
  const Value divisor = safe_divisor(b);
  // Multiplying by 0 or -1 gives just what dividing by them should.
  return select(equal(divisor, b), quotient(a, divisor), a * b);
}

Value math::fmod(Value a, Value b) { return is_float(a.dtype()) ? float_fmod(a, b) : a - (divide(a, b) * b); }

Value math::integer_power(Value base, Value exponent) {
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const Value negative = exponent < 0;
  const Variable result(splat(base.like(1), lanes));
  const Variable square(base);
  // Only 1 and -1 survive a negative exponent, and for them its parity is enough.
  const Variable bits(select(negative, exponent & 1, exponent));
  base.builder().loop_while([&] { return any_lane(not_equal(bits.get(), 0)); },
                            [&] {
                              result.set(result.get() * select(equal(bits.get() & 1, 0), 1, square.get()));
                              square.set(square.get() * square.get());
                              bits.set(bits.get() >> 1);
                            });
  return select(negative & not_equal(magnitude(base), 1), 0, result.get());
}

// These zero the input and not the result. LLVM 22 turns a guarded result into PTX's own clamping shift,
// which reads only 32 bits of a 64-bit count.
Value math::shift_left(Value x, Value count) {
  return select(in_shift_range(count), x, 0) << (count & (width_of(x.dtype()) - 1));
}

Value math::shift_right(Value x, Value count) {
  const int last = width_of(x.dtype()) - 1;
  if (!is_signed_integer(x.dtype())) return select(in_shift_range(count), x, 0) >> (count & last);
  return x >> select(in_shift_range(count), count, last);
}

// In a vector, each 32-bit word sits in the low half of a u64, under bits that nothing reads. That is the
// layout in which vector units multiply 32 bits by 32 into 64, so the rounds need no shuffles.
Value math::philox(Value index, Value counter, Value seed) {
  const DType dtype = std::max({index.lanes(), counter.lanes(), seed.lanes()}) > 1 ? DType::u64 : DType::u32;
  const auto low = [&](Value pair) { return convert(pair, dtype); };
  const auto high = [&](Value pair) { return convert(pair >> 32, dtype); };
  const auto widen = [](Value word) { return convert(word, DType::u64) & 0xffffffffU; };
  std::array words = {low(index), high(index), low(counter), high(counter)};
  std::array key = {low(seed), high(seed)};
  for (int round = 0; round < 10; ++round) {
    const Value first = widen(words[0]) * 0xD2511F53U;
    const Value second = widen(words[2]) * 0xCD9E8D57U;
    words = {high(second) ^ words[1] ^ key[0], low(second), high(first) ^ words[3] ^ key[1], low(first)};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return widen(words[0]) | (widen(words[1]) << 32);
}

}  // namespace frit::codegen
