#include "devices/cpu/transpose.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace frit::devices::cpu {
namespace {

/// Interleaving the first half of the rows with the second, log2(lanes) times over, transposes a square.
template <class T, std::size_t... Lane>
[[gnu::always_inline]] inline void transpose_square(const T* from, std::int64_t from_stride, T* to,
                                                    std::int64_t to_stride,
                                                    std::index_sequence<Lane...> /*lanes*/) {
  constexpr int lanes = sizeof...(Lane);
  constexpr int half = lanes / 2;
  using Vector [[gnu::vector_size(lanes * sizeof(T))]] = T;
  Vector rows[lanes];  // NOLINT(modernize-avoid-c-arrays): a template argument loses the attribute
  (std::memcpy(&rows[Lane], from + (static_cast<std::int64_t>(Lane) * from_stride), sizeof(Vector)), ...);
#pragma GCC unroll 4
  for (int width = 1; width < lanes; width *= 2) {
    Vector mixed[lanes];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 8
    for (int r = 0; r < half; ++r) {
      mixed[2 * r] = __builtin_shufflevector(rows[r], rows[r + half], ((Lane / 2) + (Lane % 2 * lanes))...);
      mixed[(2 * r) + 1] =
          __builtin_shufflevector(rows[r], rows[r + half], (half + (Lane / 2) + (Lane % 2 * lanes))...);
    }
    ((rows[Lane] = mixed[Lane]), ...);
  }
  (std::memcpy(to + (static_cast<std::int64_t>(Lane) * to_stride), &rows[Lane], sizeof(Vector)), ...);
}

/// In the largest squares that fit. The last of each row and column overlaps the one before it.
template <class T, int Lanes>
[[gnu::always_inline]] inline void transpose_matrix(const T* from, std::int64_t from_stride, T* to,
                                                    std::int64_t to_stride, std::int64_t rows,
                                                    std::int64_t columns) {
  if constexpr (Lanes * sizeof(T) < 16) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        std::memcpy(to + (column * to_stride) + row, from + (row * from_stride) + column, sizeof(T));
      }
    }
  } else if (rows < Lanes || columns < Lanes) {
    transpose_matrix<T, Lanes / 2>(from, from_stride, to, to_stride, rows, columns);
  } else {
    for (std::int64_t next_row = 0; next_row < rows; next_row += Lanes) {
      for (std::int64_t next_column = 0; next_column < columns; next_column += Lanes) {
        const std::int64_t row = std::min(next_row, rows - Lanes);
        const std::int64_t column = std::min(next_column, columns - Lanes);
        transpose_square(from + (row * from_stride) + column, from_stride, to + (column * to_stride) + row,
                         to_stride, std::make_index_sequence<Lanes>());
      }
    }
  }
}

// The bodies above are inlined into these, and so take on their instruction set.
#define FRIT_TRANSPOSE(name, vector_bytes, ...)                                                       \
  template <class T>                                                                                  \
  __VA_ARGS__ void name(const void* from, std::int64_t from_stride, void* to, std::int64_t to_stride, \
                        std::int64_t rows, std::int64_t columns) {                                    \
    transpose_matrix<T, (vector_bytes) / sizeof(T)>(static_cast<const T*>(from), from_stride,         \
                                                    static_cast<T*>(to), to_stride, rows, columns);   \
  }

FRIT_TRANSPOSE(transpose_baseline, 16)
#ifdef __x86_64__
FRIT_TRANSPOSE(transpose_avx2, 32, [[gnu::target("avx2")]])
FRIT_TRANSPOSE(transpose_avx512, 64, [[gnu::target("avx512f")]])
#endif

template <class T>
Transpose* widest([[maybe_unused]] VectorUnit unit) {
#ifdef __x86_64__
  if (unit == VectorUnit::avx512) return transpose_avx512<T>;
  if (unit == VectorUnit::avx2) return transpose_avx2<T>;
#endif
  return transpose_baseline<T>;
}

}  // namespace

// A square of small elements in wide vectors would not fit in the registers.
Transpose* transpose_for(VectorUnit unit, int element_bytes) {
  switch (element_bytes) {
    case 1: return transpose_baseline<std::uint8_t>;
    case 2: return transpose_baseline<std::uint16_t>;
    case 4: return widest<std::uint32_t>(unit);
    default: return widest<std::uint64_t>(unit);
  }
}

}  // namespace frit::devices::cpu
