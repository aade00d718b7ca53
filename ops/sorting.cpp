#include <algorithm>
#include <limits>

#include <frit/indexing.h>
#include <frit/sorting.h>
#include <frit/views.h>

#include "ops/primitives.h"

// A bitonic sorting network, in the form whose comparators all point the same way: the lesser of a pair goes
// to the lower position. Missing positions then act as keys that are greater than any other, so the length
// need not be a power of two.
//
// Each step pairs position i with i ^ mask, and the mask is a scalar, so all steps share one kernel. Keys are
// made unique by their first position, which makes the sort stable and is its result.
//
// For the first k only, runs stop growing once they hold k. From there each merge keeps its lesser half, and
// the length halves: O(n log^2 k) work in all.

namespace frit {
namespace {

constexpr int position_bits = 31;

/// Signed integers in the order of `x`.
Tensor order_keys(const Tensor& x) {
  if (x.dtype() == DType::u64) return cast(x, DType::i64) ^ std::numeric_limits<std::int64_t>::min();
  if (!is_float(x.dtype())) return cast(x, DType::i64);
  const bool is_double = x.dtype() == DType::f64;
  const std::int64_t magnitude_mask =
      is_double ? std::numeric_limits<std::int64_t>::max() : std::numeric_limits<std::int32_t>::max();
  // The bits of a float are a sign and a magnitude.
  const Tensor bits = bit_cast(cast(x, ir::compute_dtype(x.dtype())), is_double ? DType::i64 : DType::i32);
  const Tensor magnitude = bits & magnitude_mask;
  return cast(where(isnan(x), magnitude_mask, where(bits < 0, -magnitude, magnitude)), DType::i64);
}

class SortingNetwork {
 public:
  SortingNetwork(const Tensor& x, int axis, Order order) : axis_(axis), keys_(order_keys(x)) {
    if (order == Order::descending) keys_ = ~keys_;
    const Tensor origins = cast(positions(length()), DType::i64);
    if (size_of(x.dtype()) <= 4 && length() <= std::int64_t{1} << position_bits) {
      keys_ = (keys_ << position_bits) | origins;
    } else {
      origins_ = clone(expand(origins, x.shape()));
    }
  }

  /// The first positions of the `count` least keys, in order.
  Tensor least(std::int64_t count) && {
    for (std::int64_t run = 1; run < length();) {
      exchange((2 * run) - 1);
      const bool is_long_enough = run >= count;
      if (is_long_enough) keep_lesser_runs(run);
      for (std::int64_t distance = run / 2; distance > 0; distance /= 2) exchange(distance);
      if (!is_long_enough) run *= 2;
    }
    if (origins_.defined()) return contiguous(slice(origins_, axis_, 0, count));
    return slice(keys_, axis_, 0, count) & ((std::int64_t{1} << position_bits) - 1);
  }

 private:
  std::int64_t length() const { return keys_.shape()[axis_]; }

  Tensor positions(std::int64_t count) const {
    return ops::iota_along(axis_, count, keys_.rank(), ops::position_dtype(length()), keys_.device());
  }

  void exchange(std::int64_t mask) {
    const Tensor own = positions(length());
    const Tensor opposite = own ^ mask;
    const Tensor partner = where(opposite < length(), opposite, own);
    const Tensor other_keys = gather(keys_, axis_, partner);
    if (!origins_.defined()) {
      keys_ = where((other_keys < keys_) == (own < partner), other_keys, keys_);
      return;
    }
    const Tensor other_origins = gather(origins_, axis_, partner);
    const Tensor other_is_less = (other_keys < keys_) | ((other_keys == keys_) & (other_origins < origins_));
    const Tensor swaps = other_is_less == (own < partner);
    keys_ = where(swaps, other_keys, keys_);
    origins_ = where(swaps, other_origins, origins_);
  }

  /// Drops every second run.
  void keep_lesser_runs(std::int64_t run) {
    const Tensor own = positions((length() / (2 * run) * run) + std::min(length() % (2 * run), run));
    const Tensor source = own + (own & -run);
    keys_ = gather(keys_, axis_, source);
    if (origins_.defined()) origins_ = gather(origins_, axis_, source);
  }

  int axis_;
  Tensor keys_;
  Tensor origins_;  ///< Undefined if they fit in the low bits of the keys.
};

}  // namespace

Tensor argsort(const Tensor& x, int axis, Order order) {
  axis = ops::resolve_axis("argsort", x, axis);
  return SortingNetwork(x, axis, order).least(x.shape()[axis]);
}

Tensor sort(const Tensor& x, int axis, Order order) {
  axis = ops::resolve_axis("sort", x, axis);
  return gather(x, axis, argsort(x, axis, order));
}

TopK top_k(const Tensor& x, std::int64_t k, int axis, Order order) {
  axis = ops::resolve_axis("top_k", x, axis);
  if (k < 0 || k > x.shape()[axis]) fail("top_k: cannot take {} from axis {} of {}", k, axis, to_string(x));
  Tensor indices = SortingNetwork(x, axis, order).least(k);
  return {gather(x, axis, indices), std::move(indices)};
}

}  // namespace frit
