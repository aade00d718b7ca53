#include "devices/cpu/transpose.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace frit::devices::cpu {
namespace {

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};

/// The lanes of 128 bits. Shuffles are cheap within such a block, and loads can place whole ones.
template <class T>
constexpr int block = 16 / sizeof(T);

/// Each block of the vector comes from another line.
template <class T, std::size_t... Lane>
[[gnu::always_inline]] inline void load_blocks(typename VectorOf<T, sizeof...(Lane)>::Type& vector,
                                               const T* from, std::int64_t stride,
                                               std::index_sequence<Lane...> /*lanes*/) {
  constexpr int half = sizeof...(Lane) / 2;
  if constexpr (half < block<T>) {
    std::memcpy(&vector, from, sizeof vector);
  } else {
    typename VectorOf<T, half>::Type low;
    typename VectorOf<T, half>::Type high;
    load_blocks(low, from, stride, std::make_index_sequence<half>());
    load_blocks(high, from + (half / block<T> * stride), stride, std::make_index_sequence<half>());
    vector = __builtin_shufflevector(low, high, Lane...);
  }
}

/// Turns a block of each of as many rows as there are lanes. Interleaving the first half of a square's rows
/// with the second, log2(side) times over, transposes it.
template <class T, std::size_t... Lane>
[[gnu::always_inline]] inline void transpose_blocks(const T* from, std::int64_t from_stride, T* to,
                                                    std::int64_t to_stride,
                                                    std::index_sequence<Lane...> lanes) {
  constexpr int side = block<T>;
  constexpr int half = side / 2;
  constexpr auto zipped = [](std::size_t lane) {
    return (lane / side * side) + (lane % side / 2) + (lane % 2 * sizeof...(Lane));
  };
  using Vector = typename VectorOf<T, sizeof...(Lane)>::Type;
  Vector rows[side];  // NOLINT(modernize-avoid-c-arrays): a template argument loses the attribute
#pragma GCC unroll 16
  for (int r = 0; r < side; ++r) load_blocks(rows[r], from + (r * from_stride), side * from_stride, lanes);
#pragma GCC unroll 4
  for (int width = 1; width < side; width *= 2) {
    Vector mixed[side];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 8
    for (int r = 0; r < half; ++r) {
      mixed[2 * r] = __builtin_shufflevector(rows[r], rows[r + half], zipped(Lane)...);
      mixed[(2 * r) + 1] = __builtin_shufflevector(rows[r], rows[r + half], (half + zipped(Lane))...);
    }
#pragma GCC unroll 16
    for (int r = 0; r < side; ++r) rows[r] = mixed[r];
  }
#pragma GCC unroll 16
  for (int r = 0; r < side; ++r) std::memcpy(to + (r * to_stride), &rows[r], sizeof(Vector));
}

/// Both sides are many short streams, which the processor does not follow. So the steps that share a cache
/// line take turns to fetch the lines that the next rows will need.
template <class T, int Lanes>
[[gnu::always_inline]] inline void prefetch_next_rows(const T* from, std::int64_t from_stride, T* to,
                                                      std::int64_t to_stride, std::int64_t row,
                                                      std::int64_t column) {
  constexpr int line = 64 / sizeof(T);
  constexpr int rows = std::max(Lanes * block<T> / line, 1);
  const std::int64_t first_row = row + Lanes + (column % line / block<T> * rows);
  const std::int64_t first_column = column + (row % line / Lanes * rows);
#pragma GCC unroll 4
  for (int i = 0; i < rows; ++i) {
    __builtin_prefetch(from + ((first_row + i) * from_stride) + column);
    __builtin_prefetch(to + ((first_column + i) * to_stride) + row + line, 1);
  }
}

/// With the widest vectors that fit. The last step along each side overlaps the one before it.
template <class T, int Lanes>
[[gnu::always_inline]] inline void transpose_matrix(const T* from, std::int64_t from_stride, T* to,
                                                    std::int64_t to_stride, std::int64_t rows,
                                                    std::int64_t columns) {
  if constexpr (Lanes < block<T>) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        std::memcpy(to + (column * to_stride) + row, from + (row * from_stride) + column, sizeof(T));
      }
    }
  } else if (rows < Lanes || columns < block<T>) {
    transpose_matrix<T, Lanes / 2>(from, from_stride, to, to_stride, rows, columns);
  } else {
    for (std::int64_t next_row = 0; next_row < rows; next_row += Lanes) {
      for (std::int64_t next_column = 0; next_column < columns; next_column += block<T>) {
        const std::int64_t row = std::min(next_row, rows - Lanes);
        const std::int64_t column = std::min(next_column, columns - block<T>);
        prefetch_next_rows<T, Lanes>(from, from_stride, to, to_stride, next_row, next_column);
        transpose_blocks(from + (row * from_stride) + column, from_stride, to + (column * to_stride) + row,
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
