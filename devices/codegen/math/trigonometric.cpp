// sin, cos and tan write |x| as k pi/2 + r with |r| <= pi/4, and pick among the sine and cosine of r by k.
//
// Three FMAs give r for all but huge arguments. Those go one lane at a time through a function out of line,
// which multiplies by as many digits of 2/pi as it takes (Payne and Hanek's method). Which way a value goes
// depends on that value alone, so its neighbours in the vector never change its result.

#include <array>
#include <numbers>
#include <vector>

#include "devices/codegen/builder.h"
#include "devices/codegen/math/coefficients.h"
#include "devices/codegen/math/format.h"
#include "devices/codegen/math/transcendental.h"

namespace frit::codegen {
namespace {

struct Quadrant {
  Value k;  ///< Only the two lowest bits count.
  Value r;

  Value is_odd() const { return not_equal(k & 1, 0); }
  Value sine() const { return odd_series(r, r * r, coefficients::sin); }
  Value cosine() const { return even_series(r * r, coefficients::cos); }
  /// Has its top bit set in the half turn where the sine is negative.
  Value sign() const { return k << (width_of(k.dtype()) - 2); }
};

Value is_huge(Value x) { return abs(x) > two_to(Format(x).pick(17, 40)); }

Quadrant reduce(Value a) {
  const double rounder = Format(a).rounder();
  const Value sum = fma(a, 2 * std::numbers::inv_pi, rounder);
  Value r = a;
  for (const double part : coefficients::half_pi.like(a)) r = fma(sum - rounder, -part, r);
  return {bits_of(sum), r};
}

// `a` is an integer times 2^exponent, so only a window of 2/pi matters: earlier digits add whole turns, and
// later ones too little. The product is made a byte at a time from the low end. Its digits are signed, so
// their sum is already the distance to the nearest quadrant, however many of the leading ones are zero.
Quadrant reduce_huge(Value a) {
  Builder& builder = a.builder();
  const Format format(a);
  const int window_bytes = format.pick(12, 23);
  constexpr int leading_zeros = 3;  // The window of the least huge argument starts before the point.
  std::vector<Scalar> digits(leading_zeros, 0);
  digits.insert(digits.end(), coefficients::two_over_pi.begin(), coefficients::two_over_pi.end());
  const Pointer table = builder.table("two_over_pi", digits, DType::u8);

  const Value bits = convert(bits_of(a), DType::i64);
  const Value significand = (bits & format.fraction_mask()) + (format.fraction_mask() + 1);
  const Value point =
      (bits >> format.fraction_bits()) + ((8 * leading_zeros) - format.bias() - format.fraction_bits());
  const auto times_digit = [&](Value place) {
    const Pointer at = table + ((point >> 3) + place);
    const Value pair = (convert(at.load(), DType::i64) << 8) | convert((at + 1).load(), DType::i64);
    return significand * ((pair >> (8 - (point & 7))) & 0xff);
  };

  const Variable carry(builder.index(0));
  const Variable high(a.like(0));
  const Variable low(a.like(0));
  builder.loop(builder.index(1), builder.index(window_bytes + 1), [&](Value step) {
    const Value sum = carry.get() + times_digit(window_bytes - step);
    const Wide fraction = exact_ordered_sum(convert(convert(sum, DType::i8), a.dtype()), high.get());
    carry.set((sum + 128) >> 8);
    high.set(fraction.high * two_to(-8));
    low.set((fraction.low + low.get()) * two_to(-8));
  });
  const Value k = carry.get() + times_digit(builder.index(-1));
  return {convert(k, unsigned_like(a.dtype())),
          (Wide{high.get(), low.get()} * coefficients::half_pi.wide_like(a)).rounded()};
}

using Finish = Value (*)(Quadrant);

/// `results`, with the lanes whose argument is huge done again. An infinity already has its NaN.
Value redo_huge_lanes(Value arguments, Value results, Finish finish) {
  Builder& builder = arguments.builder();
  const Variable mended(results);
  builder.loop(builder.index(0), builder.index(arguments.lanes()), [&](Value lane) {
    const Value a = extract(arguments, lane);
    builder.when(is_huge(a) & is_finite(a),
                 [&] { mended.set(insert(mended.get(), lane, finish(reduce_huge(a)))); });
  });
  return mended.get();
}

Value of_magnitude(std::string_view name, Value x, Finish finish) {
  const Value a = abs(x);
  const Variable result(finish(reduce(a)));
  x.builder().rarely(any_lane(is_huge(x)), [&] {
    result.set(x.builder().call(name, std::array{a, result.get()}, [&](std::span<const Value> parameters) {
      return redo_huge_lanes(parameters[0], parameters[1], finish);
    }));
  });
  return result.get();
}

Value sine_of(Quadrant q) { return flip_sign(select(q.is_odd(), q.cosine(), q.sine()), q.sign()); }
Value cosine_of(Quadrant q) { return sine_of({q.k + 1, q.r}); }

Value tangent_of(Quadrant q) {
  return select(q.is_odd(), -q.cosine(), q.sine()) / select(q.is_odd(), q.sine(), q.cosine());
}

}  // namespace

Value math::sin(Value x) { return flip_sign(of_magnitude("huge_sin", x, sine_of), bits_of(x)); }
Value math::cos(Value x) { return of_magnitude("huge_cos", x, cosine_of); }
Value math::tan(Value x) { return flip_sign(of_magnitude("huge_tan", x, tangent_of), bits_of(x)); }

}  // namespace frit::codegen
