// A cast to f16 or bf16 passes through f32, and rounding to nearest twice can land on the wrong side of a
// tie. So the first step rounds to odd: it truncates, and sets the last bit that it keeps if anything was
// lost.

#include "devices/codegen/math/casts.h"

#include "devices/codegen/builder.h"
#include "devices/codegen/math/format.h"

namespace frit::codegen {
namespace {

Value round_to_bf16(Value x) {
  if (!x.builder().instructions().bf16_pair.empty()) return nearest_bf16(x);
  const Value bits = bits_of(x);
  const Value nearest = bits + 0x7fff + ((bits >> 16) & 1);
  return bit_cast(select(is_nan(x), 0x7fc00000, nearest) & 0xffff0000U, DType::f32);
}

Value drop_to_odd(Value bits, int count) {
  const std::uint64_t dropped = (std::uint64_t{1} << count) - 1;
  return (bits | ((bits & dropped) + dropped)) & ~dropped;
}

/// Keeps 14 bits: two more than f16 has would do, and f32 still holds them at the smallest bf16.
Value f64_to_odd_f32(Value x) {
  return convert(bit_cast(drop_to_odd(bits_of(x), 39), DType::f64), DType::f32);
}

/// Keeps between 11 and 24 bits. That is too few for f16 only where it overflows anyway.
Value integer_to_odd_f32(Value x) {
  constexpr int step = 14;
  const Value negative = x < 0;
  Value magnitude = bits_of(select(negative, -x, x));
  for (int top = 24; top < width_of(x.dtype()); top += step) {
    magnitude =
        select(magnitude >= (std::uint64_t{1} << top), drop_to_odd(magnitude, top - 24 + step), magnitude);
  }
  const Value result = convert(magnitude, DType::f32);
  return select(negative, -result, result);
}

Value saturate(Value x, DType to) {
  const bool is_signed = is_signed_integer(to);
  const int value_bits = width_of(to) - (is_signed ? 1 : 0);
  const double limit = two_to(value_bits);
  const Value above_floor = is_signed ? at_least(select(is_nan(x), 0, x), -limit) : greater(x, x.like(0));
  // Machines convert vectors to i32, and to nothing narrower.
  if (size_of(to) < 4) return convert(convert(at_most(above_floor, limit - 1), DType::i32), to);
  return select(x >= limit, ~std::uint64_t{0} >> (64 - value_bits), convert(above_floor, to));
}

}  // namespace

Value round_to(Value x, DType dtype) {
  if (dtype == DType::f16) return f16_to_f32(f32_to_f16(x));
  return dtype == DType::bf16 ? round_to_bf16(x) : x;
}

Value cast(Value x, DType from, DType to) {
  if (from == to) return x;
  if (is_float(from) && is_integer(to)) return saturate(x, to);
  if (!is_half(to)) return convert(x, to);
  if (from == DType::f64) return round_to(f64_to_odd_f32(x), to);
  const bool rounds_twice = to == DType::bf16 && is_integer(from) && size_of(from) >= 4;
  return round_to(rounds_twice ? integer_to_odd_f32(x) : convert(x, DType::f32), to);
}

}  // namespace frit::codegen
