#include "ir/bits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace frit::ir {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Word half_sign = 0x8000;

/// A 16-bit float format.
struct HalfFormat {
  explicit HalfFormat(DType dtype) : fraction_bits(dtype == DType::f16 ? 10 : 7) {}

  int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  Word infinity_bits() const { return (half_sign - 1) >> fraction_bits << fraction_bits; }

  int fraction_bits;
};

// A long double holds every 64-bit integer, so the result is rounded once.
Word encode_half(long double value, HalfFormat format) {
  const Word sign = std::signbit(value) ? half_sign : 0;
  if (std::isnan(value)) return sign | format.infinity_bits() | (Word{1} << (format.fraction_bits - 1));
  if (std::isinf(value)) return sign | format.infinity_bits();
  const int exponent = std::max(std::ilogb(value), 1 - format.bias());
  const auto significand =
      static_cast<Word>(std::nearbyint(std::scalbn(std::abs(value), format.fraction_bits - exponent)));
  // The significand's leading one carries into the exponent field.
  const Word bits = (static_cast<Word>(exponent + format.bias() - 1) << format.fraction_bits) + significand;
  return sign | std::min(bits, format.infinity_bits());
}

double decode_half(Word bits, HalfFormat format) {
  const Word magnitude = bits & (half_sign - 1);
  const int exponent = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const Word significand = magnitude - (static_cast<Word>(exponent - 1) << format.fraction_bits);
  double value =
      std::scalbn(static_cast<double>(significand), exponent - format.bias() - format.fraction_bits);
  if (magnitude >= format.infinity_bits()) {
    value = magnitude == format.infinity_bits() ? infinity : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits & half_sign) != 0 ? -value : value;
}

Word all_ones(DType dtype) { return ~Word{0} >> (64 - (8 * size_of(dtype))); }

Word saturate(double value, DType dtype) {
  if (std::isnan(value)) return 0;
  if (!is_signed_integer(dtype)) {
    if (value >= std::ldexp(1.0, 8 * size_of(dtype))) return all_ones(dtype);
    return value <= 0 ? 0 : static_cast<Word>(value);
  }
  const double limit = std::ldexp(1.0, (8 * size_of(dtype)) - 1);
  const Word largest = all_ones(dtype) >> 1;
  if (value >= limit) return largest;
  return value <= -limit ? ~largest : static_cast<Word>(static_cast<std::int64_t>(value));
}

}  // namespace

Word encode(Scalar value, DType dtype) {
  if (dtype == DType::f32) return std::bit_cast<std::uint32_t>(value.as<float>());
  if (dtype == DType::f64) return std::bit_cast<Word>(value.as<double>());
  if (dtype == DType::boolean) return value.as<bool>() ? 1 : 0;
  if (!is_half(dtype)) {
    return (value.dtype() == DType::f64 ? saturate(value.as<double>(), dtype) : value.bits()) &
           all_ones(dtype);
  }
  if (value.dtype() == DType::f64) return encode_half(value.as<double>(), HalfFormat(dtype));
  if (value.dtype() == DType::i64) return encode_half(value.as<std::int64_t>(), HalfFormat(dtype));
  return encode_half(value.bits(), HalfFormat(dtype));
}

Scalar decode(Word bits, DType dtype) {
  if (dtype == DType::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (dtype == DType::f64) return std::bit_cast<double>(bits);
  if (dtype == DType::boolean) return bits != 0;
  if (is_half(dtype)) return decode_half(bits, HalfFormat(dtype));
  if (!is_signed_integer(dtype)) return bits;
  const int unused = 64 - (8 * size_of(dtype));
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

Word identity_of(OpCode combiner, DType dtype) {
  switch (combiner) {
    case OpCode::multiply: return encode(1, dtype);
    case OpCode::minimum: return encode(infinity, dtype);
    case OpCode::maximum: return dtype == DType::boolean ? 0 : encode(-infinity, dtype);
    default: return 0;
  }
}

}  // namespace frit::ir
