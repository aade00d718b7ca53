#pragma once

#include <bit>
#include <cstdint>

namespace frit {

/// For a non-negative `value` and a positive `divisor`.
constexpr std::int64_t ceil_divide(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_divide(value, multiple) * multiple;
}

constexpr bool has_bit(std::uint32_t mask, int bit) { return ((mask >> bit) & 1U) != 0; }

/// The highest that is set in a mask that is not 0.
constexpr int last_bit(std::uint32_t mask) { return 31 - std::countl_zero(mask); }

/// A mask of the lowest `count` bits.
constexpr std::uint32_t low_bits(int count) { return (1U << count) - 1; }

}  // namespace frit
