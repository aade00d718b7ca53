#pragma once

#include <frit/elementwise.h>
#include <frit/reductions.h>

#include "bench/workloads.h"

// What the workloads share. Frit's own composites are not used: the peers get these definitions, and so does
// Frit.

namespace frit::bench {

inline Tensor row_sum(const Tensor& x) { return sum(x, -1, /*keep_dims=*/true); }
inline Tensor plain_sigmoid(const Tensor& x) { return 1.0 / (1.0 + exp(-x)); }
inline Tensor plain_relu(const Tensor& x) { return where(x > 0, x, 0.0); }

inline Tensor plain_softmax(const Tensor& x, int axis = -1) {
  const Tensor e = exp(x - max(x, axis, /*keep_dims=*/true));
  return e / sum(e, axis, /*keep_dims=*/true);
}

/// Calls a function of tensors with the elements of a list.
template <auto Function, class... Taken>
Tensors unpacked(const Tensors& inputs, const Taken&... taken) {
  if constexpr (std::is_invocable_v<decltype(Function), Taken...>) {
    return Function(taken...);
  } else {
    return unpacked<Function>(inputs, taken..., inputs.at(sizeof...(Taken)));
  }
}

inline std::vector<Dims> times(std::size_t count, const Dims& shape) { return {count, shape}; }

}  // namespace frit::bench
