#pragma once

#include "devices/codegen/value.h"

// Numbers of twice the precision, as pairs of floats. They keep f32 functions off f64, which many GPUs run
// slowly or not at all.

namespace frit::codegen {

/// The unevaluated sum of a float and a much smaller one.
struct Wide {
  Value high;
  Value low;

  Value rounded() const { return high + low; }
};

/// For `|large| >= |small|`, or `large` zero.
inline Wide exact_ordered_sum(Value large, Value small) {
  const Value sum = large + small;
  return {sum, (large - sum) + small};
}

inline Wide exact_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

inline Wide exact_product(Value a, Value b) {
  const Value product = a * b;
  return {product, fma(a, b, -product)};
}

/// For `|large| >= |small|`, or `large` zero.
inline Wide ordered_sum(Wide large, Wide small) {
  const Wide sum = exact_ordered_sum(large.high, small.high);
  return {sum.high, sum.low + (large.low + small.low)};
}

inline Wide operator*(Wide a, Value b) {
  const Wide product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

inline Wide operator*(Wide a, Wide b) {
  const Wide product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

}  // namespace frit::codegen
