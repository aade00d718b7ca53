#include "runtime/distributed/combine.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace frit::distributed {
namespace {

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

struct BrainFloat {
  /// Rounds to nearest even. The NaNs that arithmetic on these makes have no low bits that could carry.
  explicit BrainFloat(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    bits = static_cast<std::uint16_t>((wide + 0x7fffU + ((wide >> 16) & 1U)) >> 16);
  }
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

  std::uint16_t bits;
};

template <class Number>
Number add(Number a, Number b) {
  if constexpr (std::is_integral_v<Number>) {
    using Unsigned = std::make_unsigned_t<Number>;
    return static_cast<Number>(static_cast<Unsigned>(a) + static_cast<Unsigned>(b));
  } else {
    return a + b;
  }
}

template <bool least, class Number>
Number extreme(Number a, Number b) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isunordered(a, b)) return std::numeric_limits<Number>::quiet_NaN();
    if (a == b) return std::signbit(a) == least ? a : b;
  }
  return (a < b) == least ? a : b;
}

template <class Stored, class Number = Stored>
void combine_as(Reduction reduction, std::span<std::byte> total, const std::byte* term) {
  auto* __restrict totals = reinterpret_cast<Stored*>(total.data());
  const auto* __restrict terms = reinterpret_cast<const Stored*>(term);
  const auto for_all = [&](auto operation) {
    for (std::size_t i = 0; i < total.size() / sizeof(Stored); ++i) {
      totals[i] =
          static_cast<Stored>(operation(static_cast<Number>(totals[i]), static_cast<Number>(terms[i])));
    }
  };
  if (reduction == Reduction::min) {
    for_all([](Number a, Number b) { return extreme<true>(a, b); });
  } else if (reduction == Reduction::max) {
    for_all([](Number a, Number b) { return extreme<false>(a, b); });
  } else {
    for_all([](Number a, Number b) { return add(a, b); });
  }
}

}  // namespace

void combine(DType dtype, Reduction reduction, std::span<std::byte> total, const std::byte* term) {
  switch (dtype) {
    case DType::boolean:
    case DType::u8: return combine_as<std::uint8_t>(reduction, total, term);
    case DType::u16: return combine_as<std::uint16_t>(reduction, total, term);
    case DType::u32: return combine_as<std::uint32_t>(reduction, total, term);
    case DType::u64: return combine_as<std::uint64_t>(reduction, total, term);
    case DType::i8: return combine_as<std::int8_t>(reduction, total, term);
    case DType::i16: return combine_as<std::int16_t>(reduction, total, term);
    case DType::i32: return combine_as<std::int32_t>(reduction, total, term);
    case DType::i64: return combine_as<std::int64_t>(reduction, total, term);
    case DType::f16: return combine_as<Half, float>(reduction, total, term);
    case DType::bf16: return combine_as<BrainFloat, float>(reduction, total, term);
    case DType::f32: return combine_as<float>(reduction, total, term);
    case DType::f64: return combine_as<double>(reduction, total, term);
  }
}

}  // namespace frit::distributed
