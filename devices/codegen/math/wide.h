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

}  // namespace frit::codegen
