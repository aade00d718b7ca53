#include <algorithm>

#include <frit/creation.h>
#include <frit/reductions.h>
#include <frit/views.h>

#include "ops/primitives.h"
#include "support/arithmetic.h"

namespace frit {
namespace {

using ops::Converted;
using ops::reduce;

std::uint32_t mask_of(std::string_view name, const Tensor& x, const Axes& axes) {
  ops::require_defined(name, x);
  const std::optional<Dims>& listed = axes.listed();
  if (!listed) return low_bits(x.rank());
  std::uint32_t mask = 0;
  for (const std::int64_t entry : *listed) {
    const int axis = ops::resolve_axis(name, x, entry);
    if (has_bit(mask, axis)) fail("{}: {} names axis {} twice", name, to_string(*listed), axis);
    mask |= 1U << axis;
  }
  return mask;
}

/// The shape of what is reduced into each result.
Layout reduced_part(const Tensor& x, std::uint32_t mask) {
  Layout part{.sizes = x.shape()};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!has_bit(mask, axis)) part.sizes[axis] = 1;
  }
  return part;
}

std::uint32_t non_empty_mask_of(std::string_view name, const Tensor& x, const Axes& axes) {
  const std::uint32_t mask = mask_of(name, x, axes);
  if (reduced_part(x, mask).element_count() == 0) {
    fail("{}: cannot reduce an empty axis of {}", name, to_string(x));
  }
  return mask;
}

DType accumulator_dtype(DType dtype) { return is_float(dtype) || dtype == DType::u64 ? dtype : DType::i64; }

Tensor accumulate(OpCode code, const Tensor& x, std::uint32_t mask, bool keep_dims) {
  return reduce(code, *Converted(x, accumulator_dtype(x.dtype())), mask, keep_dims);
}

Tensor position_of(OpCode extreme, const Tensor& x, std::uint32_t mask, bool keep_dims) {
  const Layout part = reduced_part(x, mask);
  const std::int64_t count = part.element_count();
  const Tensor positions = ops::iota(part.sizes, ops::position_dtype(count), x.device());
  return ops::first_position_of(extreme, x, positions, count, mask, keep_dims);
}

Tensor scan(OpCode code, const Tensor& x, int axis) {
  return ops::submit(x, {.code = code, .inputs = {x}, .axes = 1U << axis});
}

Tensor fold_segments(std::string_view name, OpCode code, const Tensor& x, int axis, const Tensor& cuts) {
  axis = ops::resolve_axis(name, x, axis);
  ops::require_defined(name, cuts);
  if (!is_integer(cuts.dtype()) || cuts.rank() != 1)
    fail("{}: the cuts must be a vector of integers, but are {}", name, to_string(cuts));
  const Converted terms(x, ir::info_of(code).accumulates() ? accumulator_dtype(x.dtype()) : x.dtype());
  return ops::submit(x, {.code = code, .inputs = {*terms, cuts}, .axes = 1U << axis});
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keep_dims) {
  return accumulate(OpCode::reduce_sum, x, mask_of("sum", x, axes), keep_dims);
}

Tensor prod(const Tensor& x, const Axes& axes, bool keep_dims) {
  return accumulate(OpCode::reduce_product, x, mask_of("prod", x, axes), keep_dims);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keep_dims) {
  const std::uint32_t mask = mask_of("mean", x, axes);
  return ops::widened(x, [&](const Tensor& wide) {
    return reduce(OpCode::reduce_sum, wide, mask, keep_dims) / reduced_part(x, mask).element_count();
  });
}

// The corrected two-pass algorithm: the mean of the distances is the error of the first mean, and comes out
// of the same pass as their squares.
Moments moments(const Tensor& x, const Axes& axes, double correction) {
  const std::uint32_t mask = mask_of("moments", x, axes);
  const auto count = static_cast<double>(reduced_part(x, mask).element_count());
  const auto total = [&](const Tensor& terms) { return reduce(OpCode::reduce_sum, terms, mask, true); };
  const Converted wide(x, ops::working_dtype(x.dtype()));
  const Tensor estimate = total(*wide) / count;
  const Tensor distances = *wide - estimate;
  const Tensor excess = total(distances);
  const Tensor squares = total(square(distances));
  const Tensor error = excess / count;
  const Tensor corrected =
      where(squares == std::numeric_limits<double>::infinity(), squares, squares - (excess * error));
  return {estimate + error, maximum(corrected, 0) / std::max(count - correction, 0.0), distances - error};
}

Tensor variance(const Tensor& x, const Axes& axes, bool keep_dims, double correction) {
  const std::uint32_t mask = mask_of("variance", x, axes);
  Tensor result = ops::rounded(std::move(moments(x, axes, correction).variance), ops::real_dtype(x.dtype()));
  for (int axis = x.rank() - 1; axis >= 0 && !keep_dims; --axis) {
    if (has_bit(mask, axis)) result = squeeze(result, axis);
  }
  return result;
}

Tensor min(const Tensor& x, const Axes& axes, bool keep_dims) {
  return reduce(OpCode::reduce_min, x, non_empty_mask_of("min", x, axes), keep_dims);
}

Tensor max(const Tensor& x, const Axes& axes, bool keep_dims) {
  return reduce(OpCode::reduce_max, x, non_empty_mask_of("max", x, axes), keep_dims);
}

Tensor argmin(const Tensor& x, const Axes& axes, bool keep_dims) {
  return position_of(OpCode::reduce_min, x, non_empty_mask_of("argmin", x, axes), keep_dims);
}

Tensor argmax(const Tensor& x, const Axes& axes, bool keep_dims) {
  return position_of(OpCode::reduce_max, x, non_empty_mask_of("argmax", x, axes), keep_dims);
}

Tensor any(const Tensor& x, const Axes& axes, bool keep_dims) {
  const std::uint32_t mask = mask_of("any", x, axes);
  if (x.element_count() == 0) return sum(x, axes, keep_dims) != 0;
  return reduce(OpCode::reduce_max, *Converted(x, DType::boolean), mask, keep_dims);
}

Tensor all(const Tensor& x, const Axes& axes, bool keep_dims) {
  const std::uint32_t mask = mask_of("all", x, axes);
  if (x.element_count() == 0) return sum(x, axes, keep_dims) == 0;
  return reduce(OpCode::reduce_min, *Converted(x, DType::boolean), mask, keep_dims);
}

Tensor cumsum(const Tensor& x, int axis) {
  axis = ops::resolve_axis("cumsum", x, axis);
  return scan(OpCode::scan_sum, *Converted(x, accumulator_dtype(x.dtype())), axis);
}

Tensor cumprod(const Tensor& x, int axis) {
  axis = ops::resolve_axis("cumprod", x, axis);
  return scan(OpCode::scan_product, *Converted(x, accumulator_dtype(x.dtype())), axis);
}

Tensor cummin(const Tensor& x, int axis) {
  return scan(OpCode::scan_min, x, ops::resolve_axis("cummin", x, axis));
}

Tensor cummax(const Tensor& x, int axis) {
  return scan(OpCode::scan_max, x, ops::resolve_axis("cummax", x, axis));
}

Tensor segment_sum(const Tensor& x, int axis, const Tensor& cuts) {
  return fold_segments("segment_sum", OpCode::segment_sum, x, axis, cuts);
}

Tensor segment_prod(const Tensor& x, int axis, const Tensor& cuts) {
  return fold_segments("segment_prod", OpCode::segment_product, x, axis, cuts);
}

Tensor segment_min(const Tensor& x, int axis, const Tensor& cuts) {
  return fold_segments("segment_min", OpCode::segment_min, x, axis, cuts);
}

Tensor segment_max(const Tensor& x, int axis, const Tensor& cuts) {
  return fold_segments("segment_max", OpCode::segment_max, x, axis, cuts);
}

}  // namespace frit
