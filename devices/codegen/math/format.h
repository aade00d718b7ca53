#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "devices/codegen/value.h"

// The bits of f32 and f64, described so that one function serves both.

namespace frit::codegen {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline double two_to(int exponent) { return std::ldexp(1.0, exponent); }

constexpr int width_of(DType dtype) { return 8 * size_of(dtype); }

constexpr DType unsigned_like(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::u8;
    case 2: return DType::u16;
    case 4: return DType::u32;
    default: return DType::u64;
  }
}

inline Value bits_of(Value x) { return bit_cast(x, unsigned_like(x.dtype())); }

/// The format of a float value.
struct Format {
  explicit Format(Value x) : dtype(x.dtype()) {}

  template <class T>
  T pick(T for_f32, T for_f64) const {
    return dtype == DType::f32 ? for_f32 : for_f64;
  }

  int fraction_bits() const { return pick(23, 52); }
  int bias() const { return pick(127, 1023); }
  std::uint64_t fraction_mask() const { return (std::uint64_t{1} << fraction_bits()) - 1; }
  std::uint64_t sign_mask() const { return std::uint64_t{1} << (width_of(dtype) - 1); }
  double smallest_normal() const { return two_to(1 - bias()); }

  /// Adding this rounds a small number to an integer, and leaves that in the low bits of the sum.
  double rounder() const { return 1.5 * two_to(fraction_bits()); }

  Value from_bits(Value bits) const { return bit_cast(bits, dtype); }
  /// The power of two whose biased exponent is in the low bits of `bits`.
  Value power_of_two(Value bits) const { return from_bits(bits << fraction_bits()); }

  DType dtype;
};

inline Value is_finite(Value x) { return abs(x) < infinity; }

/// Unlike `x < 0`, true of -0.
inline Value has_sign_bit(Value x) { return bit_cast(x, Format(x).pick(DType::i32, DType::i64)) < 0; }

/// `x`, negated where the top bit of `bits` is set.
inline Value flip_sign(Value x, Value bits) {
  const Format format(x);
  return format.from_bits(bits_of(x) ^ (bits & format.sign_mask()));
}

// Bounds that let a NaN through.
inline Value at_most(Value x, Scalar limit) { return lesser(x.like(limit), x); }
inline Value at_least(Value x, Scalar limit) { return greater(x.like(limit), x); }

}  // namespace frit::codegen
