#pragma once

#include <initializer_list>
#include <span>

#include "devices/codegen/math/wide.h"
#include "devices/codegen/value.h"

namespace frit::codegen {

/// A list of constants in two precisions.
struct Numbers {
  std::initializer_list<double> f32;
  std::initializer_list<double> f64;

  /// The list for the dtype of `x`.
  std::span<const double> like(Value x) const { return x.dtype() == DType::f32 ? f32 : f64; }
  /// The first two, as the parts of one number.
  Wide wide_like(Value x) const { return {x.like(like(x)[0]), x.like(like(x)[1])}; }
};

/// `c[0] + c[1] x + c[2] x^2 + ...`
Value polynomial(Value x, const Numbers& coefficients);

/// `x + x^3 P(x^2)`, given the square.
inline Value odd_series(Value x, Value square, const Numbers& coefficients) {
  return fma(x * square, polynomial(square, coefficients), x);
}

/// `1 + x^2 P(x^2)`, given the square.
inline Value even_series(Value square, const Numbers& coefficients) {
  return fma(square, polynomial(square, coefficients), 1);
}

}  // namespace frit::codegen
