#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <frit/version.h>

namespace frit {

/// An element type. A `boolean` takes one byte, and any byte but zero reads as true.
enum class DType : std::uint8_t { boolean, u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64 };

inline constexpr std::array all_dtypes = {DType::boolean, DType::u8,  DType::u16, DType::u32, DType::u64,
                                          DType::i8,      DType::i16, DType::i32, DType::i64, DType::f16,
                                          DType::bf16,    DType::f32, DType::f64};

constexpr bool is_float(DType dtype) { return dtype >= DType::f16; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::u8 && dtype <= DType::i64; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }

/// Bytes per element.
constexpr int size_of(DType dtype) {
  constexpr std::array<std::uint8_t, all_dtypes.size()> sizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<std::size_t>(dtype)];
}

constexpr std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, all_dtypes.size()> names = {
      "bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"};
  return names[static_cast<std::size_t>(dtype)];
}

/// A C++ type that has a dtype.
template <class T>
concept Element = std::is_arithmetic_v<T> && sizeof(T) <= 8;

template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  auto dtype = std::is_signed_v<T> ? DType::i8 : DType::u8;
  while (size_of(dtype) != sizeof(T)) dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  return dtype;
}();

}  // namespace frit
