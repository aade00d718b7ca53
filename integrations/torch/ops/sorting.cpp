#include <cmath>

#include <frit/sorting.h>

#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

Order order_of(bool descends) { return descends ? Order::descending : Order::ascending; }

Tensors sorted(const Tensor& input, std::int64_t dimension, bool descends) {
  const int axis = axis_of(input, dimension);
  const Tensor x = at_least_1d(input);
  const Tensor indices = argsort(x, axis, order_of(descends));
  const Tensor values = x.element_count() == 0 ? x : gather(x, axis, indices);
  return {reshape(values, input.shape()), reshape(indices, input.shape())};
}

Tensors first_k(const Tensor& x, std::int64_t k, std::int64_t dimension, bool largest) {
  require(x.dtype() != DType::boolean, "it needs numbers");
  if (x.rank() == 0 && k == 1) return sorted(x, dimension, largest);
  auto [values, indices] = top_k(x, k, axis_of(x, dimension), order_of(largest));
  return {std::move(values), std::move(indices)};
}

/// One element of each row, and its position.
Tensors picked(const Tensor& input, int axis, const Tensor& indices, bool keep_dims) {
  const Tensor values = gather(at_least_1d(input), axis, indices);
  if (keep_dims && input.rank() > 0) return {values, indices};
  return {squeeze(values, axis), squeeze(indices, axis)};
}

/// The same for the element that has a given place in the sorted order.
Tensors ranked(const Tensor& x, int axis, const Tensor& place, bool keep_dims) {
  require(at_least_1d(x).size(axis) > 0, "the dimension is empty");
  return picked(x, axis, argselect(at_least_1d(x), axis, place), keep_dims);
}

Tensors kth_value(const Tensor& x, std::int64_t k, std::int64_t dimension, bool keep_dims) {
  const int axis = axis_of(x, dimension);
  require(k >= 1 && k <= at_least_1d(x).size(axis), "k is out of range");
  const Tensor place = full(Dims::filled(at_least_1d(x).rank(), 1), k - 1, DType::i64, x.device());
  return ranked(x, axis, place, keep_dims);
}

/// NaNs sort last. The first of them is the median, unless they are skipped.
template <bool skips_nan>
Tensors median_along(const Tensor& x, std::int64_t dimension, bool keep_dims) {
  const int axis = axis_of(x, dimension);
  const Tensor numbers = sum(~isnan(at_least_1d(x)), axis, true);
  const Tensor middle = maximum(numbers - 1, 0) >> 1;
  return ranked(x, axis, skips_nan ? middle : where(numbers < at_least_1d(x).size(axis), numbers, middle),
                keep_dims);
}

template <bool skips_nan>
Tensor median_of(const Tensor& x) {
  if (x.element_count() == 0 && is_float(x.dtype())) return full({}, not_a_number, x.dtype(), x.device());
  return median_along<skips_nan>(flatten(x), 0, false)[0];
}

/// The least of the most frequent values, and the last position that has it.
Tensors most_frequent(const Tensor& input, std::int64_t dimension, bool keep_dims) {
  const int axis = axis_of(input, dimension);
  const Tensors in_order = sorted(at_least_1d(input), axis, false);
  const Tensor& x = in_order[0];
  const Tensor places = positions_along(x, axis);
  const Tensor starts = cummax(where(x != gather(x, axis, maximum(places - 1, 0)), places, 0), axis);
  return picked(input, axis, gather(in_order[1], axis, argmax(places - starts, axis, true)), keep_dims);
}

Tensor search(const Tensor& sequence, const Operand& wanted, bool as_int32, bool right,
              std::optional<std::string_view> side, const Index& sorter) {
  require(!side || side == "right" || (side == "left" && !right), "the side is unknown or contradicted");
  require(sequence.rank() > 0, "the sequence has no dimension");
  require(!sorter.defined() || (sorter.shape() == sequence.shape() && sorter.dtype() == DType::i64),
          "the sorter does not match");
  sorter.require_within(sequence.shape(), sequence.rank() - 1);
  const DType dtype = result_dtype(sequence, wanted);
  const Tensor values =
      wanted.is_tensor() ? cast(wanted.tensor(), dtype) : full({}, wanted.scalar(), dtype, sequence.device());
  const int batch = sequence.rank() - 1;
  require(batch == 0 || part_of(values.shape(), 0, values.rank() - 1) == part_of(sequence.shape(), 0, batch),
          "the leading dimensions differ");
  const Tensor rows = cast(sorter.defined() ? gather(sequence, -1, sorter) : sequence, dtype);
  const Tensor counts = search_sorted(rows, batch == 0 ? flatten(values) : values, right || side == "right");
  return cast(reshape(counts, values.shape()), as_int32 ? DType::i32 : DType::i64);
}

Tensor bucketize(const Operand& values, const Tensor& boundaries, bool as_int32, bool right) {
  require(boundaries.rank() == 1, "the boundaries are not a vector");
  return search(boundaries, values, as_int32, right, std::nullopt, {});
}

Tensor is_in(const Tensor& x, const Tensor& set, bool /*assume_unique*/, bool inverts) {
  constexpr std::int64_t most_compared = 128;
  const Tensor values = flatten(x);
  const Tensor members = flatten(set);
  Tensor found;
  if (members.size(0) <= most_compared) {
    found = any(unsqueeze(values, 1) == members, 1);
  } else {
    const Tensor numbers = sort(where(isnan(members), select(sort(members), 0, 0), members));
    found = gather(numbers, 0, minimum(search_sorted(numbers, values, false), members.size(0) - 1)) == values;
  }
  return reshape(inverts ? ~found : found, x.shape());
}

/// Each run of equal elements of a vector: its value, the run of each element, and its length.
Tensors runs_of(const Tensor& x) {
  if (x.size(0) == 0) return {x, positions_along(x, 0), positions_along(x, 0)};
  const Tensor starts_run = pad(slice(x, 0, 1) != slice(x, 0, 0, -1), {1}, {0}, true);
  const Tensor starts = flat_nonzero(starts_run);
  return {gather(x, 0, starts), cumsum(starts_run, 0) - 1,
          pad(slice(starts, 0, 1), {0}, {1}, x.size(0)) - starts};
}

Tensors as_requested(Tensors runs, const Dims& shape, bool with_inverse, bool with_counts) {
  const Tensor nothing = empty({0}, DType::i64, runs[0].device());
  return {std::move(runs[0]), with_inverse ? reshape(runs[1], shape) : nothing,
          with_counts ? runs[2] : nothing};
}

/// The same as `runs_of` would give if the integers were sorted, by counting. Nothing if they lie too far
/// apart.
Tensors counted_values(const Tensor& x) {
  if (!is_integer(x.dtype()) || x.dtype() == DType::u64 || x.size(0) == 0) return {};
  const Tensor values = cast(x, DType::i64);
  const auto bounds = stack({min(values), max(values)}).to_vector<std::int64_t>();
  const std::uint64_t range = static_cast<std::uint64_t>(bounds[1]) - static_cast<std::uint64_t>(bounds[0]);
  if (range > 2 * static_cast<std::uint64_t>(x.size(0))) return {};
  const Tensor bins = values - bounds[0];
  const Tensor counts = spread(ones_like(bins), 0, bins, static_cast<std::int64_t>(range) + 1);
  const Tensor present = flat_nonzero(counts);
  return {cast(present + bounds[0], x.dtype()), gather(cumsum(counts > 0, 0) - 1, 0, bins),
          gather(counts, 0, present)};
}

Tensors unique(const Tensor& x, bool /*sorted*/, bool with_inverse, bool with_counts) {
  if (Tensors runs = counted_values(flatten(x)); !runs.empty())
    return as_requested(std::move(runs), x.shape(), with_inverse, with_counts);
  const Tensors in_order = sorted(flatten(x), 0, false);
  Tensors runs = runs_of(in_order[0]);
  runs[1] = spread(runs[1], 0, in_order[1], x.element_count());
  return as_requested(std::move(runs), x.shape(), with_inverse, with_counts);
}

Tensors unique_consecutive(const Tensor& x, bool with_inverse, bool with_counts,
                           std::optional<std::int64_t> dimension) {
  require(!dimension || (x.rank() == 1 && axis_of(x, *dimension) == 0), "it compares whole slices");
  return as_requested(runs_of(flatten(x)), x.shape(), with_inverse, with_counts);
}

Tensor count_bins(const Tensor& x, const Tensor& weights, std::int64_t least_bins) {
  require(x.rank() == 1 && is_integer(x.dtype()) && least_bins >= 0, "it needs a vector of integers");
  if (x.size(0) == 0) return zeros({least_bins}, DType::i64, x.device());
  const Tensor bins = cast(x, DType::i64);
  const auto bounds = stack({min(bins), max(bins)}).to_vector<std::int64_t>();
  require(bounds[0] >= 0 && bounds[1] < to_end, "a value is out of range");
  require(!weights.defined() || weights.shape() == x.shape(), "the weights do not match");
  Tensor amounts = weights.defined() ? weights : ones_like(bins);
  if (weights.defined() && weights.dtype() != DType::f32) amounts = cast(weights, DType::f64);
  return spread(amounts, 0, bins, std::max(bounds[1] + 1, least_bins));
}

/// Equal bounds stand for those of the data. Integers are taken, as they are on a GPU.
Tensor histogram(const Tensor& input, std::int64_t bins, double least, double greatest) {
  require(bins > 0 && least <= greatest && std::isfinite(greatest - least),
          "the bins are empty or unbounded");
  const Tensor x = flatten(is_float(input.dtype()) ? widened(input) : cast(input, DType::f32));
  if (x.size(0) == 0) return zeros({bins}, input.dtype(), x.device());
  if (least == greatest) {
    const auto bounds = cast(stack({min(x), max(x)}), DType::f64).to_vector<double>();
    const int margin = bounds[0] == bounds[1] ? 1 : 0;
    require(bounds[0] - margin < bounds[1] + margin, "the data has no range");
    return histogram(input, bins, bounds[0] - margin, bounds[1] + margin);
  }
  const Tensor places = clamp(cast((x - least) * bins / (greatest - least), DType::i64), 0, bins - 1);
  return cast(spread(cast((x >= least) & (x <= greatest), DType::i64), 0, places, bins), input.dtype());
}

}  // namespace

Table sorting_ops() {
  return {
      {"sort.stable",
       [](const Tensor& x, std::optional<bool> /*stable*/, std::int64_t dimension, bool descends) {
         return sorted(x, dimension, descends);
       },
       Strides::like_first},
      {"topk", first_k},
      {"kthvalue", kth_value},
      {"mode", most_frequent},
      {"median", median_of<false>},
      {"nanmedian", median_of<true>},
      {"median.dim", median_along<false>},
      {"nanmedian.dim", median_along<true>},
      {"searchsorted.Tensor searchsorted.Scalar", search},
      {"bucketize.Tensor bucketize.Scalar", bucketize},
      {"isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor", is_in, Strides::contiguous, Typing::exact},
      {"_unique2", unique},
      {"unique_consecutive", unique_consecutive},
      {"bincount", count_bins},
      {"histc", histogram},
  };
}

}  // namespace torch_frit::ops
