#include "devices/cpu/dot_instructions.h"

#ifdef __x86_64__

#include <immintrin.h>

namespace frit::devices::cpu {
namespace {

namespace sets = codegen::instruction_sets;

FRIT_VECTOR_UNIT(Bf16Unit, sets::avx512, [[gnu::target("avx512bf16")]]);
FRIT_VECTOR_UNIT(VnniUnit, sets::avx512, [[gnu::target("avx512vnni")]]);

constexpr int lanes = sets::avx512.lanes;
using Floats = Lanes<float, 4 * lanes>::Vector;
using Words = Lanes<std::uint32_t, 4 * lanes>::Vector;

// NOLINTBEGIN(portability-simd-intrinsics, google-readability-casting): nothing portable names them
struct Bf16Pairs {
  using Element = float;

  [[gnu::target("avx512bf16")]] static void add(Floats& sum, float a, const Floats& b, float /*a_flips*/) {
    sum = _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
  }
};

/// The left bytes are unsigned, and the right ones signed.
struct ByteQuads {
  using Element = std::uint32_t;

  [[gnu::target("avx512vnni")]] static void add(Words& sum, std::uint32_t a, const Words& b,
                                                std::uint32_t a_flips) {
    const __m512i left =
        _mm512_set1_epi32(static_cast<int>(a)) ^ _mm512_set1_epi32(static_cast<int>(a_flips));
    sum = (Words)_mm512_dpbusd_epi32((__m512i)sum, left, (__m512i)b);
  }
};
// NOLINTEND(portability-simd-intrinsics, google-readability-casting)

using OfBf16 = decltype(dot_multiplier<Bf16Pairs, Bf16Unit, DType::bf16>());
using OfBytes = decltype(dot_multiplier<ByteQuads, VnniUnit, DType::u8>());

/// Flipping a signed byte's top bit adds 128. Each row's sums are then too large by those of a row of zeros.
[[gnu::target("avx512f")]] void multiply_signed_bytes(const Product& product, std::int64_t run) {
  constexpr auto multiply = OfBytes::multiply<static_cast<int>(0x80808080)>;
  constexpr int width = OfBytes::described.panel_width;
  multiply(product, run);
  const std::uint32_t zeros = 0;
  alignas(Words) std::array<std::uint32_t, width> excess;
  for (std::int64_t first = 0; first < product.columns; first += width) {
    const std::int64_t columns = std::min<std::int64_t>(width, product.columns - first);
    multiply({.rows = 1,
              .columns = columns,
              .depth = product.depth,
              .a = {reinterpret_cast<const std::byte*>(&zeros)},
              .b = product.b.subspan(first / width),
              .b_first = product.b_first,
              .c = reinterpret_cast<std::byte*>(excess.data())},
             product.depth);
    for (std::int64_t column = 0; column < columns; column += lanes) {
      Words surplus;
      std::memcpy(&surplus, &excess[column], sizeof surplus);
      for (std::int64_t row = 0; row < product.rows; ++row) {
        auto* const place =
            reinterpret_cast<std::uint32_t*>(product.c) + (row * product.c_stride) + first + column;
        Words sums;
        std::memcpy(&sums, place, sizeof sums);
        sums -= surplus;
        std::memcpy(place, &sums, sizeof sums);
      }
    }
  }
}

template <class Term>
[[gnu::target("avx512bw")]] void zip(const std::byte* from, std::byte* to, std::int64_t pitch,
                                     std::int64_t depth) {
  zip_terms<Term, lanes>(from, to, pitch, depth);
}

}  // namespace

Microkernels dot_microkernels(DType left) {
  if (left == DType::bf16) return in_groups_of<std::uint16_t>(OfBf16::described, zip<std::uint16_t>);
  Microkernels kernels = in_groups_of<std::uint8_t>(OfBytes::described, zip<std::uint8_t>);
  if (left == DType::i8) kernels.multiply = multiply_signed_bytes;
  return kernels;
}

}  // namespace frit::devices::cpu

#endif
