// Compiled with floating-point contraction on.

#include "devices/cpu/winograd_transforms.h"

#include <algorithm>
#include <cstring>
#include <numbers>

// NOLINTBEGIN(modernize-avoid-c-arrays): a vector loses its attribute as a template argument.

namespace frit::devices::cpu {
namespace {

// The points are 0, a, -a, b, -b and infinity. The usual 1 and 2 for a and b would lose more digits.
constexpr float a = std::numbers::sqrt2_v<float> / 2;
constexpr float b = std::numbers::sqrt2_v<float>;
constexpr float aa = 0.5F;
constexpr float bb = 2;

// Each transforms one row or column of a square.

struct Pixels {
  static constexpr int inputs = 6;
  static constexpr int outputs = 6;

  template <class V>
  [[gnu::always_inline]] static void apply(const V (&x)[inputs], V (&y)[outputs]) {
    const V even_a = x[4] - (bb * x[2]);
    const V odd_a = x[3] - (bb * x[1]);
    const V even_b = x[4] - (aa * x[2]);
    const V odd_b = x[3] - (aa * x[1]);
    y[0] = x[0] + x[4] - ((aa + bb) * x[2]);
    y[1] = even_a + (a * odd_a);
    y[2] = even_a - (a * odd_a);
    y[3] = even_b + (b * odd_b);
    y[4] = even_b - (b * odd_b);
    y[5] = x[1] + x[5] - ((aa + bb) * x[3]);
  }
};

struct Taps {
  static constexpr int inputs = 3;
  static constexpr int outputs = 6;

  template <class V>
  [[gnu::always_inline]] static void apply(const V (&x)[inputs], V (&y)[outputs]) {
    const V even_a = x[0] + (aa * x[2]);
    const V even_b = x[0] + (bb * x[2]);
    y[0] = x[0];
    y[1] = even_a + (a * x[1]);
    y[2] = even_a - (a * x[1]);
    y[3] = even_b + (b * x[1]);
    y[4] = even_b - (b * x[1]);
    y[5] = x[2];
  }
};

/// It has Lagrange's denominators, since there are fewer results than weights to apply them to.
struct Products {
  static constexpr int inputs = 6;
  static constexpr int outputs = 4;

  template <class V>
  [[gnu::always_inline]] static void apply(const V (&x)[inputs], V (&y)[outputs]) {
    constexpr float at_a = 1 / (2 * aa * (aa - bb));
    constexpr float at_b = 1 / (2 * bb * (bb - aa));
    const V even_a = x[1] + x[2];
    const V odd_a = x[1] - x[2];
    const V even_b = x[3] + x[4];
    const V odd_b = x[3] - x[4];
    y[0] = x[0] + (at_a * even_a) + (at_b * even_b);
    y[1] = (a * at_a * odd_a) + (b * at_b * odd_b);
    y[2] = (aa * at_a * even_a) + (bb * at_b * even_b);
    y[3] = x[5] + (a * aa * at_a * odd_a) + (b * bb * at_b * odd_b);
  }
};

template <int Bytes>
struct Floats {
  using Vector [[gnu::vector_size(Bytes)]] = float;
};

/// Down the columns, and then along the rows. The last vector overlaps the one before it. Returns whether all
/// that it wrote is finite.
template <class Line, int Bytes>
[[gnu::always_inline]] inline bool transform(Square<const float> from, Square<float> to,
                                             std::int64_t length) {
  using Vector = typename Floats<Bytes>::Vector;
  constexpr int lanes = Bytes / sizeof(float);
  Vector zeros = {};
  for (std::int64_t next = 0; next < length; next += lanes) {
    const std::int64_t first = std::min(next, length - lanes);
    Vector half[Line::outputs][Line::inputs];
    Vector y[Line::outputs];
#pragma GCC unroll 6
    for (int column = 0; column < Line::inputs; ++column) {
      Vector x[Line::inputs];
#pragma GCC unroll 6
      for (int row = 0; row < Line::inputs; ++row) std::memcpy(&x[row], from.at(row, column) + first, Bytes);
      Line::apply(x, y);
#pragma GCC unroll 6
      for (int row = 0; row < Line::outputs; ++row) half[row][column] = y[row];
    }
#pragma GCC unroll 6
    for (int row = 0; row < Line::outputs; ++row) {
      Line::apply(half[row], y);
      Vector total = {};
#pragma GCC unroll 6
      for (int column = 0; column < Line::outputs; ++column) {
        std::memcpy(to.at(row, column) + first, &y[column], Bytes);
        total += y[column];
      }
      zeros += total * 0;
    }
  }
  bool is_finite = true;
  for (int lane = 0; lane < lanes; ++lane) is_finite &= zeros[lane] == 0;
  return is_finite;
}

// The body above is inlined into these, and so takes on their instruction set.
#define FRIT_TRANSFORMS(Name, bytes, ...)                                                            \
  struct Name {                                                                                      \
    template <class Line, class Result>                                                              \
    __VA_ARGS__ static Result run(Square<const float> from, Square<float> to, std::int64_t length) { \
      return static_cast<Result>(transform<Line, bytes>(from, to, length));                          \
    }                                                                                                \
  }

FRIT_TRANSFORMS(Baseline, 16);
#ifdef __x86_64__
FRIT_TRANSFORMS(Avx2, 32, [[gnu::target("avx2,fma")]]);
FRIT_TRANSFORMS(Avx512, 64, [[gnu::target("avx512f,fma")]]);
#endif

template <class Unit>
constexpr WinogradTransforms transforms_of = {
    Unit::template run<Pixels, void>, Unit::template run<Taps, void>, Unit::template run<Products, bool>};

}  // namespace

WinogradTransforms winograd_transforms_for([[maybe_unused]] VectorUnit unit) {
#ifdef __x86_64__
  if (unit == VectorUnit::avx512) return transforms_of<Avx512>;
  if (unit == VectorUnit::avx2) return transforms_of<Avx2>;
#endif
  return transforms_of<Baseline>;
}

}  // namespace frit::devices::cpu

// NOLINTEND(modernize-avoid-c-arrays)
