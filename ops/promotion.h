#pragma once

#include <cstdint>

#include <frit/elementwise.h>

namespace frit::ops {

/// In the order of promotion.
enum class Kind : std::uint8_t { boolean, integer, real };

constexpr Kind kind_of(DType dtype) {
  if (is_float(dtype)) return Kind::real;
  return is_integer(dtype) ? Kind::integer : Kind::boolean;
}

/// `result_dtype`, inline for the usual operands: a float tensor, with a scalar or another like it.
inline DType common_dtype(const Operand& a, const Operand& b) {
  if (a.is_tensor() || b.is_tensor()) {
    const DType first = (a.is_tensor() ? a : b).tensor().dtype();
    const DType second = (b.is_tensor() ? b : a).tensor().dtype();
    if (first == second && is_float(first)) return first;
  }
  return result_dtype(a, b);
}

}  // namespace frit::ops
