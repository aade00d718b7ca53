#include "advanced_index.h"
#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

void require_indices(const Tensor& index) {
  require(index.dtype() == DType::i64 || index.dtype() == DType::i32, "indices must be int64 or int32");
}

Tensor gather_along(const Tensor& input, std::int64_t dimension, const Tensor& index) {
  const int axis = axis_of(input, dimension);
  if (index.element_count() == 0) return empty(index.shape(), input.dtype(), input.device());
  require_indices(index);
  const Tensor positions = at_least_1d(index);
  const Tensor x = at_least_1d(input);
  require(positions.rank() == x.rank(), "the ranks differ");
  const Tensor source = leading_block(x, resized(positions.shape(), axis, x.size(axis)));
  return reshape(gather(source, axis, positions), index.shape());
}

Tensor select_slices(const Tensor& x, std::int64_t dimension, const Tensor& index) {
  require_indices(index);
  require(index.rank() <= 1, "the index is not a vector");
  const Tensor slices = index_select(at_least_1d(x), axis_of(x, dimension), at_least_1d(index));
  return x.rank() == 0 ? reshape(slices, {}) : slices;
}

Tensor index_by(const Tensor& x, const Tensors& indices) {
  const AdvancedIndex index(x, indices);
  return index_select(flatten(index.grouped, index.first, index.last), index.first, index.positions);
}

Tensor take(const Tensor& x, const Tensor& index) {
  require(index.dtype() == DType::i64, "indices must be int64");
  return index_select(flatten(x), 0, wrapped(index, x.element_count()));
}

Tensor select_masked(const Tensor& x, const Mask& mask) {
  const Dims shape = broadcast_shape(x.shape(), mask.shape());
  return gather(flatten(expand(x, shape)), 0, true_positions(expand(mask, shape)));
}

Tensor nonzero(const Tensor& x) {
  if (x.rank() == 0) return empty({true_positions(x).size(0), 0}, DType::i64, x.device());
  return stack(nonzero_coordinates(x), 1);
}

/// Each position, as many times as `counts` says.
Tensor repeated_positions(const Tensor& counts, std::optional<std::int64_t> expected_total) {
  require_indices(counts);
  require(counts.rank() == 1, "the counts are not a vector");
  if (counts.size(0) == 0) return counts;
  const Tensor ends = cumsum(counts, 0);
  const auto total = where(any(counts < 0), -1, select(ends, 0, -1)).item<std::int64_t>();
  require(total >= 0 && total == expected_total.value_or(total), "the counts are negative, or miss the size");
  return cast(search_sorted(ends, arange(total, DType::i64, counts.device()), true), counts.dtype());
}

}  // namespace

Table gather_ops() {
  return {
      {"gather", gather_along},
      {"index_select", select_slices},
      {"index.Tensor", index_by},
      {"take", take},
      {"masked_select", select_masked},
      {"nonzero", nonzero},
      {"repeat_interleave.Tensor", repeated_positions},
  };
}

}  // namespace torch_frit::ops
