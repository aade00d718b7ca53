#include "devices/codegen/math/polynomial.h"

namespace frit::codegen {
namespace {

/// Horner's rule on every `stride`th coefficient, down to `first`.
Value horner(Value x, std::span<const double> coefficients, std::size_t first, std::size_t stride) {
  if (first + stride >= coefficients.size()) return x.like(coefficients[first]);
  return fma(x, horner(x, coefficients, first + stride, stride), coefficients[first]);
}

}  // namespace

Value polynomial(Value x, const Numbers& coefficients) {
  constexpr std::size_t longest_chain = 12;
  const std::span<const double> list = coefficients.like(x);
  if (list.size() <= longest_chain) return horner(x, list, 0, 1);
  // A long chain of FMAs waits on itself, so the even and odd powers run side by side. The terms that decide
  // the rounding error stay in one chain.
  const Value square = x * x;
  const Value tail = fma(x, horner(square, list, 3, 2), horner(square, list, 2, 2));
  return fma(x, fma(x, tail, list[1]), list[0]);
}

}  // namespace frit::codegen
