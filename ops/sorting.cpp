#include <limits>

#include <frit/creation.h>
#include <frit/indexing.h>
#include <frit/reductions.h>
#include <frit/sorting.h>
#include <frit/views.h>

#include "ops/primitives.h"

namespace frit {
namespace {

/// A shorter row is sorted in less time than its counts take.
constexpr std::int64_t min_selected_row = 128;
constexpr int bits_per_count = 2;

/// i32 or i64 in the order of `x`.
Tensor signed_keys(const Tensor& x) {
  const DType dtype = size_of(x.dtype()) == 8 ? DType::i64 : DType::i32;
  const std::int64_t greatest = (std::uint64_t{1} << ((8 * size_of(dtype)) - 1)) - 1;
  if (x.dtype() == DType::u64 || x.dtype() == DType::u32) return cast(x, dtype) ^ ~greatest;
  if (!is_float(x.dtype())) return cast(x, dtype);
  // The bits of a float are a sign and a magnitude.
  const Tensor wide = *ops::Converted(x, ir::compute_dtype(x.dtype()));
  const Tensor bits = bit_cast(wide, dtype);
  const Tensor magnitude = bits & greatest;
  return where(isnan(wide), greatest, where(bits < 0, -magnitude, magnitude));
}

/// The first `count` positions of each row, in order.
Tensor first_positions(const Tensor& x, int axis, std::int64_t count, Order order) {
  const Tensor keys = signed_keys(x);
  const std::uint64_t sign = std::uint64_t{1} << ((8 * size_of(keys.dtype())) - 1);
  const Tensor from_zero = cast(keys, keys.dtype() == DType::i64 ? DType::u64 : DType::u32) ^
                           (order == Order::ascending ? sign : sign - 1);
  Dims shape = x.shape();
  shape[axis] = count;
  return ops::submit(x,
                     {.code = OpCode::argsort, .inputs = {from_zero}, .shape = &shape, .axes = 1U << axis});
}

/// How many of a row are true, in the narrowest dtype that can say.
Tensor counted(OpCode code, const Tensor& condition, int axis) {
  const Tensor ones = cast(condition, ops::position_dtype(condition.size(axis)));
  return ops::submit(ones, {.code = code, .inputs = {ones}, .axes = 1U << axis, .keep_dims = true});
}

/// The key at that place is the greatest with no more than `places` below it, which settles its bits from the
/// top.
Tensor key_at(const Tensor& keys, int axis, const Tensor& places) {
  const int width = 8 * size_of(keys.dtype());
  Tensor key = full(places.shape(), std::numeric_limits<std::int64_t>::min() >> (64 - width), keys.dtype(),
                    keys.device());
  for (int shift = width - bits_per_count; shift >= 0; shift -= bits_per_count) {
    Tensor trial = key;
    for (int digit = 1; digit < 1 << bits_per_count; ++digit) {
      trial = trial + (std::int64_t{1} << shift);
      key = where(counted(OpCode::reduce_sum, keys < trial, axis) <= places, trial, key);
    }
  }
  return key;
}

}  // namespace

Tensor argsort(const Tensor& x, int axis, Order order) {
  axis = ops::resolve_axis("argsort", x, axis);
  return first_positions(x, axis, x.shape()[axis], order);
}

Tensor sort(const Tensor& x, int axis, Order order) {
  axis = ops::resolve_axis("sort", x, axis);
  return gather(x, axis, argsort(x, axis, order));
}

TopK top_k(const Tensor& x, std::int64_t k, int axis, Order order) {
  axis = ops::resolve_axis("top_k", x, axis);
  if (k < 0 || k > x.shape()[axis]) fail("top_k: cannot take {} from axis {} of {}", k, axis, to_string(x));
  Tensor indices = first_positions(x, axis, k, order);
  return {gather(x, axis, indices), std::move(indices)};
}

Tensor argselect(const Tensor& x, int axis, const Tensor& places) {
  axis = ops::resolve_axis("argselect", x, axis);
  ops::require_defined("argselect", places);
  if (!is_integer(places.dtype()) || places.rank() != x.rank() || places.size(axis) != 1) {
    fail("argselect: the places {} must be integers of the rank of {}, with one along axis {}",
         to_string(places), to_string(x), axis);
  }
  const std::int64_t length = x.size(axis);
  if (length < min_selected_row) return gather(argsort(x, axis), axis, places);

  // The gather is what finds a place that is out of range.
  const DType dtype = ops::position_dtype(length);
  const Tensor zeros = expand(full(Dims::filled(x.rank(), 1), 0, dtype, x.device()), x.shape());
  const Tensor checked = cast(places, dtype) + gather(zeros, axis, places);
  const Tensor keys = signed_keys(x);
  const Tensor key = key_at(keys, axis, checked);
  // Among equals, it is the one with this many before it.
  const Tensor ties = checked - counted(OpCode::reduce_sum, keys < key, axis);
  return cast(counted(OpCode::reduce_sum, counted(OpCode::scan_sum, keys == key, axis) <= ties, axis),
              DType::i64);
}

}  // namespace frit
