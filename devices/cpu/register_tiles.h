#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "devices/cpu/microkernel.h"

// The loops of a microkernel, for any instruction that adds products to a vector of sums.

namespace frit::devices::cpu {

/// Tiles of a product that each fit in registers, one below the other.
template <class T>
struct RegisterTiles {
  std::int64_t count;
  std::int64_t depth;
  const T* a;
  std::int64_t a_row_stride;
  std::int64_t a_depth_stride;
  const std::int64_t* a_offsets;
  const std::int64_t* a_depth_offsets;
  const T* b;
  std::int64_t b_depth_stride;
  T* c;
  std::int64_t c_row_stride;
  bool accumulates;
  const std::byte* ahead;  ///< It is prefetched at each step of the depth, and then moves on by
  std::int64_t ahead_step;
  T a_flips;  ///< The bits of the left input that the instruction is to invert.
};

template <class T, int Bytes>
struct Lanes {
  using Vector [[gnu::vector_size(Bytes)]] = T;
  static constexpr int count = Bytes / sizeof(T);
};

/// The instruction that a tile is made of.
template <class T>
struct MultiplyAdd {
  using Element = T;

  template <class Vector>
  [[gnu::always_inline]] static void add(Vector& sum, T a, const Vector& b, T /*a_flips*/) {
    sum += a * b;
  }
};

template <class Instruction, class T, int Bytes, int Rows, int Vectors, bool Listed>
[[gnu::always_inline]] inline void multiply_first_tile(RegisterTiles<T>& tile) {
  using Vector = typename Lanes<T, Bytes>::Vector;
  constexpr std::int64_t lanes = Lanes<T, Bytes>::count;
  Vector sums[Rows][Vectors] =
      {};  // NOLINT(modernize-avoid-c-arrays): a template argument loses the attribute
  std::array<const T*, Rows> rows;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) rows[r] = tile.a + (Listed ? tile.a_offsets[r] : r * tile.a_row_stride);
  const T* b = tile.b;
#pragma GCC unroll 2
  for (std::int64_t step = 0; step < tile.depth; ++step, b += tile.b_depth_stride) {
    const std::int64_t at = Listed ? tile.a_depth_offsets[step] : step * tile.a_depth_stride;
    __builtin_prefetch(tile.ahead, 0, 2);
    tile.ahead += tile.ahead_step;
    Vector row[Vectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) std::memcpy(&row[v], b + (v * lanes), Bytes);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) Instruction::add(sums[r][v], rows[r][at], row[v], tile.a_flips);
    }
  }
  const auto place = [&](int i) {
    return tile.c + (i / Vectors * tile.c_row_stride) + (i % Vectors * lanes);
  };
  if (tile.accumulates) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      Vector before;
      std::memcpy(&before, place(i), Bytes);
      sums[i / Vectors][i % Vectors] += before;
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) std::memcpy(place(i), &sums[i / Vectors][i % Vectors], Bytes);
}

// It works on a copy, which the compiler knows that no store changes.
template <class Instruction, class T, int Bytes, int Rows, int Vectors, bool Listed>
[[gnu::always_inline]] inline void multiply_tiles(RegisterTiles<T> tiles) {
  for (; tiles.count > 0; --tiles.count, tiles.c += Rows * tiles.c_row_stride) {
    multiply_first_tile<Instruction, T, Bytes, Rows, Vectors, Listed>(tiles);
    if constexpr (Listed) {
      tiles.a_offsets += Rows;
    } else {
      tiles.a += Rows * tiles.a_row_stride;
    }
  }
}

// The body above is inlined into these, and so takes on their instruction set.
#define FRIT_VECTOR_UNIT(Name, instruction_set, ...)                                   \
  struct Name {                                                                        \
    static constexpr const codegen::InstructionSet& set = instruction_set;             \
    static constexpr int bytes = 4 * set.lanes;                                        \
    template <class Instruction, class T, int Rows, int Vectors, bool Listed>          \
    [[gnu::flatten]] __VA_ARGS__ static void multiply(const RegisterTiles<T>& tiles) { \
      multiply_tiles<Instruction, T, bytes, Rows, Vectors, Listed>(tiles);             \
    }                                                                                  \
  }

template <class Instruction, class Unit, int TileRows, int PanelWidth>
struct Multiplier {
  using T = typename Instruction::Element;
  static constexpr std::int64_t cache_line = 64;
  static constexpr int lanes = Lanes<T, Unit::bytes>::count;
  static constexpr int vectors = PanelWidth / lanes;

  /// Every tile up to the unit's, by rows and then by vectors.
  template <bool Listed>
  static constexpr auto tiles = []<int... Shape>(std::integer_sequence<int, Shape...>) {
    return std::array{
        &Unit::template multiply<Instruction, T, (Shape / vectors) + 1, (Shape % vectors) + 1, Listed>...};
  }(std::make_integer_sequence<int, TileRows * vectors>());

  template <int AFlips = 0>
  static void multiply(const Product& product, std::int64_t run) {
    const Matrix& a = product.a;
    const bool is_listed = a.offsets != nullptr;
    const auto& kernels = is_listed ? tiles<true> : tiles<false>;
    // A tile of a row or two would wait for its own sums, so they differ by one row at most.
    const std::int64_t tile_count = ceil_divide(product.rows, TileRows);
    const std::int64_t least_rows = product.rows / tile_count;
    const std::int64_t taller_tiles = product.rows % tile_count;
    RegisterTiles<T> work = {.a_row_stride = a.stride,
                             .a_depth_stride = a.depth_stride,
                             .c_row_stride = product.c_stride,
                             .a_flips = static_cast<T>(AFlips)};
    if (product.b_next != nullptr) {
      work.ahead_step = std::min(cache_line, ceil_divide(PanelWidth * sizeof(T), tile_count));
    }
    const Panel* panel = product.b.data();
    for (std::int64_t column = 0; column < product.columns; column += PanelWidth, ++panel) {
      const std::int64_t used = std::min<std::int64_t>(ceil_divide(product.columns - column, lanes), vectors);
      work.b_depth_stride = panel->depth_stride;
      for (std::int64_t first = 0; first < product.depth; first += run) {
        work.depth = std::min(run, product.depth - first);
        work.b = reinterpret_cast<const T*>(panel->data) + ((product.b_first + first) * panel->depth_stride);
        work.accumulates = product.accumulates || first > 0;
        work.ahead = reinterpret_cast<const std::byte*>(work.b);
        if (product.b_next != nullptr && first + run < product.depth) {
          work.ahead += run * work.b_depth_stride * sizeof(T);
        } else if (product.b_next != nullptr) {
          work.ahead = column + PanelWidth < product.columns ? panel[1].data : product.b_next;
        }
        const auto multiply_from = [&](std::int64_t row, std::int64_t rows, std::int64_t count) {
          work.count = count;
          work.a = reinterpret_cast<const T*>(a.data) + (row * a.stride) + (first * a.depth_stride);
          if (is_listed) {
            work.a_offsets = a.offsets + row;
            work.a_depth_offsets = a.depth_offsets + first;
          }
          work.c = reinterpret_cast<T*>(product.c) + (row * product.c_stride) + column;
          kernels[((rows - 1) * vectors) + used - 1](work);
          work.ahead += count * work.depth * work.ahead_step;
        };
        if (taller_tiles > 0) multiply_from(0, least_rows + 1, taller_tiles);
        multiply_from(taller_tiles * (least_rows + 1), least_rows, tile_count - taller_tiles);
      }
    }
  }

  static void scale_rows(const Product& product, const std::byte* factors) {
    for (std::int64_t row = 0; row < product.rows; ++row) {
      const T factor = reinterpret_cast<const T*>(factors)[row];
      if (factor == 1) continue;  // As it mostly is.
      for (T& sum : std::span(reinterpret_cast<T*>(product.c) + (row * product.c_stride), product.columns)) {
        sum *= factor;
      }
    }
  }

  static constexpr Microkernels described = {sizeof(T), lanes, TileRows, PanelWidth, multiply<>, scale_rows};
};

}  // namespace frit::devices::cpu
