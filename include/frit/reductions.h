#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include <frit/tensor.h>

namespace frit {

/// One axis, a list of axes, or all of them. A negative axis counts from the end.
class Axes {
 public:
  Axes(int axis) : Axes({axis}) {}
  Axes(std::initializer_list<std::int64_t> axes) : listed_(std::in_place, axes) {}
  Axes(const Dims& axes) : listed_(axes) {}
  template <detail::IntegerRange Range>
  Axes(const Range& axes) : listed_(axes) {}
  static Axes all() { return Axes(std::nullopt); }

  /// Nothing for `all()`.
  const std::optional<Dims>& listed() const { return listed_; }

 private:
  explicit Axes(std::nullopt_t /*all*/) {}

  std::optional<Dims> listed_;
};

// With `keep_dims`, the reduced axes stay in the result, with size 1. f16 and bf16 accumulate in f32.

/// Booleans and integers accumulate in i64 (u64 stays u64), and give that dtype.
FRIT_API Tensor sum(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);
FRIT_API Tensor prod(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);

/// Booleans and integers give f32.
FRIT_API Tensor mean(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);

/// Squared distances from the mean, over `count - correction`: 0 is the biased estimate, 1 the unbiased one.
FRIT_API Tensor variance(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false,
                         double correction = 0);

struct Moments {
  Tensor mean;      ///< The reduced axes stay, with size 1.
  Tensor variance;  ///< Likewise.
  Tensor centred;   ///< Each element less the mean, more exactly than subtracting `mean` would give it.
};

/// What a normalisation needs, as one computation. All are f32, unless `x` is f64.
FRIT_API Moments moments(const Tensor& x, const Axes& axes = Axes::all(), double correction = 0);

/// These propagate NaN, and reject an empty axis.
FRIT_API Tensor min(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);
FRIT_API Tensor max(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);

/// The first position of the extreme, or of a NaN, as i64. Over several axes, positions are row-major.
FRIT_API Tensor argmin(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);
FRIT_API Tensor argmax(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);

FRIT_API Tensor any(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);
FRIT_API Tensor all(const Tensor& x, const Axes& axes = Axes::all(), bool keep_dims = false);

/// Inclusive scans, with the dtypes of `sum`, `prod`, `min` and `max`.
FRIT_API Tensor cumsum(const Tensor& x, int axis);
FRIT_API Tensor cumprod(const Tensor& x, int axis);
FRIT_API Tensor cummin(const Tensor& x, int axis);
FRIT_API Tensor cummax(const Tensor& x, int axis);

/// Reduces each segment of an axis, with the same dtypes. The vector of integers `cuts` says where each but
/// the first begins, so {2, 2, 5} makes [0, 2), an empty one, [2, 5) and the rest. A cut beyond the axis lies
/// at its nearer end. An empty segment, or one that ends before it begins, gives the identity: 0, 1, or the
/// greatest or least value of the dtype, which may be infinite.
FRIT_API Tensor segment_sum(const Tensor& x, int axis, const Tensor& cuts);
FRIT_API Tensor segment_prod(const Tensor& x, int axis, const Tensor& cuts);
FRIT_API Tensor segment_min(const Tensor& x, int axis, const Tensor& cuts);
FRIT_API Tensor segment_max(const Tensor& x, int axis, const Tensor& cuts);

}  // namespace frit
