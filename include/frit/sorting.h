#pragma once

#include <cstdint>

#include <frit/tensor.h>

// Sorting is stable in both orders. NaN is greater than every number, and -0 equals +0.

namespace frit {

enum class Order : std::uint8_t { ascending, descending };

/// The i64 positions that put `x` in order along an axis.
FRIT_API Tensor argsort(const Tensor& x, int axis = -1, Order order = Order::ascending);

FRIT_API Tensor sort(const Tensor& x, int axis = -1, Order order = Order::ascending);

struct TopK {
  Tensor values;
  Tensor indices;
};

/// The first `k` of `sort` and of `argsort`, for less work than either.
FRIT_API TopK top_k(const Tensor& x, std::int64_t k, int axis = -1, Order order = Order::descending);

/// `gather(argsort(x, axis), axis, places)`, in time that is linear in `x`: the position of a k-th value, or
/// of a median. `places` has size 1 on that axis.
FRIT_API Tensor argselect(const Tensor& x, int axis, const Tensor& places);

}  // namespace frit
