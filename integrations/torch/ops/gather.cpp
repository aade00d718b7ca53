#include "advanced_index.h"
#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

void require_indices(const Tensor& index) {
  require(index.dtype() == DType::i64 || index.dtype() == DType::i32, "indices must be int64 or int32");
}

Tensor gather_along(const Tensor& input, std::int64_t dimension, const Index& index) {
  const int axis = axis_of(input, dimension);
  if (index.element_count() == 0) return empty(index.shape(), input.dtype(), input.device());
  require_indices(index);
  const Tensor positions = at_least_1d(index);
  const Tensor x = at_least_1d(input);
  require(positions.rank() == x.rank(), "the ranks differ");
  const Tensor source = leading_block(x, resized(positions.shape(), axis, x.size(axis)));
  index.require_within(x.shape(), axis);
  return reshape(gather(source, axis, positions), index.shape());
}

Tensor select_slices(const Tensor& x, std::int64_t dimension, const Index& index) {
  require_indices(index);
  require(index.rank() <= 1, "the index is not a vector");
  index.require_within(at_least_1d(x).shape(), axis_of(x, dimension));
  const Tensor slices = index_select(at_least_1d(x), axis_of(x, dimension), at_least_1d(index));
  return x.rank() == 0 ? reshape(slices, {}) : slices;
}

Tensor index_by(const Tensor& x, const Indices& indices) {
  const AdvancedIndex index(x, indices);
  Tensor picked = index.picked();
  const Layout wanted = index.result_layout();
  if (wanted.is_contiguous()) return picked;
  Tensor result(empty_like(picked).handle(), picked.dtype(), wanted);
  assign(result, picked);
  return result;
}

Tensor take(const Tensor& x, const Index& index) {
  require(index.dtype() == DType::i64, "indices must be int64");
  index.require_within({x.element_count()}, 0, {.counts_from_end = true});
  return index_select(flatten(x), 0, wrapped(index, x.element_count()));
}

Tensor select_masked(const Tensor& x, const Mask& mask) {
  const Dims shape = broadcast_shape(x.shape(), mask.shape());
  return gather(flatten(expand(x, shape)), 0, flat_nonzero(expand(mask, shape)));
}

Tensor nonzero(const Tensor& x) {
  if (x.rank() == 0) return empty({flat_nonzero(x).size(0), 0}, DType::i64, x.device());
  return transpose(stack(nonzero_coordinates(x), 0));
}

/// Each position, as many times as `counts` says.
Tensor repeated_positions(const Tensor& counts, std::optional<std::int64_t> expected_total) {
  require_indices(counts);
  require(counts.rank() == 1, "the counts are not a vector");
  if (counts.size(0) == 0) return counts;
  const Tensor ends = cumsum(counts, 0);
  const auto total = where(any(counts < 0), -1, select(ends, 0, -1)).item<std::int64_t>();
  require(total >= 0 && total == expected_total.value_or(total), "the counts are negative, or miss the size");
  return cast(count_begun(ends, total), counts.dtype());
}

}  // namespace

Table gather_ops() {
  return {
      Lowering("gather", gather_along).moving({0}),
      Lowering("index_select", select_slices).moving({0}),
      Lowering("index.Tensor", index_by, Strides::as_returned).moving({0}),
      Lowering("take", take).moving({0}),
      Lowering("masked_select", select_masked).moving({0}),
      {"nonzero", nonzero, Strides::as_returned},
      {"repeat_interleave.Tensor", repeated_positions},
  };
}

}  // namespace torch_frit::ops
