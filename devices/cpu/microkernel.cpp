// Compiled with floating-point contraction on, so that `sum += a * b` is one FMA.

#include "devices/cpu/microkernel.h"

#include <cstring>
#include <utility>

namespace frit::devices::cpu {
namespace {

template <class T, int Bytes>
struct Lanes {
  using Vector [[gnu::vector_size(Bytes)]] = T;
  static constexpr int count = Bytes / sizeof(T);
};

template <class T, int Bytes, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_tile(const TileProduct<T>& tile) {
  using Vector = typename Lanes<T, Bytes>::Vector;
  constexpr std::int64_t lanes = Lanes<T, Bytes>::count;
  Vector sums[Rows][Vectors] =
      {};  // NOLINT(modernize-avoid-c-arrays): a template argument loses the attribute
  const T* a = tile.a;
  const T* b = tile.b;
#pragma GCC unroll 2
  for (std::int64_t left = tile.depth; left > 0; --left, a += tile.a_depth_stride, b += tile.b_depth_stride) {
    Vector row[Vectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) std::memcpy(&row[v], b + (v * lanes), Bytes);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] += a[r * tile.a_row_stride] * row[v];
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      T* c = tile.c + (r * tile.c_row_stride) + (v * lanes);
      Vector total = {};
      if (tile.accumulates) std::memcpy(&total, c, Bytes);
      total += sums[r][v];
      std::memcpy(c, &total, Bytes);
    }
  }
}

// The body above is inlined into these, and so takes on their instruction set.
#define FRIT_VECTOR_UNIT(Name, vector_bytes, vectors, ...)         \
  struct Name {                                                    \
    static constexpr int bytes = vector_bytes;                     \
    static constexpr int max_vectors = vectors;                    \
    template <class T, int Rows, int Vectors>                      \
    __VA_ARGS__ static void multiply(const TileProduct<T>& tile) { \
      multiply_tile<T, bytes, Rows, Vectors>(tile);                \
    }                                                              \
  }

// A tile takes three quarters of the registers: 32 with AVX-512 and NEON, and otherwise 16.
#ifdef __x86_64__
FRIT_VECTOR_UNIT(Avx512, 64, 4, [[gnu::target("avx512f,fma")]]);
FRIT_VECTOR_UNIT(Avx2, 32, 2, [[gnu::target("avx2,fma")]]);
FRIT_VECTOR_UNIT(Baseline, 16, 2);
#else
FRIT_VECTOR_UNIT(Baseline, 16, 4);
#endif

template <class T, class Unit, int... Shape>
Microkernels<T> collect(std::integer_sequence<int, Shape...> /*shapes*/) {
  constexpr int across = Unit::max_vectors;
  Microkernels<T> kernels = {Lanes<T, Unit::bytes>::count, across};
  ((kernels.multiply[Shape / across][Shape % across] =
        &Unit::template multiply<T, (Shape / across) + 1, (Shape % across) + 1>),
   ...);
  return kernels;
}

template <class T, class Unit>
Microkernels<T> collect() {
  return collect<T, Unit>(std::make_integer_sequence<int, Microkernels<T>::max_rows * Unit::max_vectors>());
}

}  // namespace

template <class T>
Microkernels<T> microkernels_for(VectorUnit unit) {
  Microkernels<T> kernels = collect<T, Baseline>();
#ifdef __x86_64__
  if (unit == VectorUnit::avx512) kernels = collect<T, Avx512>();
  if (unit == VectorUnit::avx2) kernels = collect<T, Avx2>();
#endif
  kernels.transpose = transpose_for(unit, sizeof(T));
  return kernels;
}

template Microkernels<float> microkernels_for(VectorUnit unit);
template Microkernels<double> microkernels_for(VectorUnit unit);

}  // namespace frit::devices::cpu
