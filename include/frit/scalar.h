#pragma once

#include <bit>
#include <cstdint>

#include <frit/dtype.h>

namespace frit {

/// A host number that an op takes in place of a tensor. It is converted to the op's dtype as `cast` would,
/// and reaches the kernel as an argument, so a new value never causes a compile.
class Scalar {
 public:
  constexpr Scalar() = default;

  template <Element T>
  constexpr Scalar(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      dtype_ = DType::f64;
      bits_ = std::bit_cast<std::uint64_t>(static_cast<double>(value));
    } else if constexpr (std::is_signed_v<T>) {
      bits_ = static_cast<std::uint64_t>(std::int64_t{value});
    } else {
      dtype_ = std::is_same_v<T, bool> ? DType::boolean : DType::u64;
      bits_ = value;
    }
  }

  /// One of `boolean`, `i64`, `u64` and `f64`.
  constexpr DType dtype() const { return dtype_; }
  constexpr std::uint64_t bits() const { return bits_; }

  template <Element T>
  constexpr T as() const {
    if (dtype_ == DType::f64) return static_cast<T>(std::bit_cast<double>(bits_));
    return dtype_ == DType::i64 ? static_cast<T>(static_cast<std::int64_t>(bits_)) : static_cast<T>(bits_);
  }

 private:
  std::uint64_t bits_ = 0;
  DType dtype_ = DType::i64;
};

}  // namespace frit
