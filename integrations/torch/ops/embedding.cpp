#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

enum class BagMode : std::uint8_t { sum, mean, max };

Tensor column(const Tensor& x) { return along(x, 0, 2); }

void require_rows(const Tensor& table, const Index& indices, const Index::Rule& rule = {}) {
  require(table.rank() == 2, "the table is not a matrix");
  indices.require_within(table.shape(), 0, rule);
}

/// The gradient of a table, from that of the rows which were looked up.
Tensor table_gradient(const Tensor& gradient, const Tensor& indices, std::int64_t rows, std::int64_t padding,
                      bool scales_by_frequency) {
  require(gradient.rank() > 0, "the gradient has no dimension");
  const Tensor index = flatten(indices);
  Tensor terms = reshape(gradient, {index.size(0), gradient.size(-1)});
  if (padding >= 0) terms = where(column(index) == padding, 0, terms);
  if (scales_by_frequency) terms = terms / column(gather(spread(ones_like(index), 0, index, rows), 0, index));
  return spread(terms, 0, index, rows);
}

/// The indices of each bag lie together. What lies after the last bag makes a spare one.
struct Bags {
  Bags(const Tensor& indices, const Tensor& offsets, std::int64_t bag_count, std::int64_t padding)
      : count(bag_count),
        cuts(slice(offsets, 0, 1)),
        is_padding(padding >= 0 ? indices == padding : Tensor()),
        owners(or_for_padding(count_begun(offsets, indices.size(0)) - 1, count)),
        sizes(folded(segment_sum, ones(indices.shape(), DType::i64, indices.device()), 0)) {}

  Tensor or_for_padding(const Tensor& x, Scalar value) const {
    return is_padding.defined() ? where(along(is_padding, 0, x.rank()), value, x) : x;
  }

  /// Of an element or a row for each index.
  Tensor folded(decltype(&segment_sum) fold, const Tensor& x, Scalar neutral) const {
    return slice(fold(or_for_padding(x, neutral), 0, cuts), 0, 0, count);
  }

  /// The row of each index's bag, or else zeros.
  Tensor rows_of(const Tensor& x) const { return index_select(pad(x, {0, 0}, {1, 0}), 0, owners); }

  std::int64_t count;
  Tensor cuts;
  Tensor is_padding;  ///< Undefined if no index is.
  Tensor owners;      ///< For each index, its bag. Padding goes to the spare one.
  Tensor sizes;
};

Tensors embedding_bag(const Tensor& table, const Index& indices, const Tensor& offsets, bool /*scales*/,
                      int mode, bool /*sparse*/, const Tensor& weights, bool has_last_offset,
                      std::int64_t padding) {
  require(indices.rank() == 1 && offsets.rank() == 1 && offsets.size(0) >= int{has_last_offset},
          "the indices and offsets must be vectors");
  require(!weights.defined() || (BagMode(mode) == BagMode::sum && weights.shape() == indices.shape()),
          "the weights do not fit");
  require_same_dtype(table, {&weights});
  require_rows(table, indices);
  const Bags bags(indices, offsets, offsets.size(0) - int{has_last_offset}, padding);
  // The first offset must be 0, as an index into one element must.
  const Tensor start = index_offset(slice(offsets, 0, 0, 1), 1, 0);
  const Tensor rows = widened(embedding(table, bags.count > 0 ? indices + start : Tensor(indices)));
  const Tensor owners = cast(bags.owners, indices.dtype());
  const Tensor sizes = cast(bags.sizes, indices.dtype());
  if (BagMode(mode) != BagMode::max) {
    const Tensor sums = bags.folded(segment_sum, weights.defined() ? rows * column(weights) : rows, 0);
    return {cast(BagMode(mode) == BagMode::mean ? sums / column(maximum(sizes, 1)) : sums, table.dtype()),
            owners, sizes, sizes};
  }
  const Tensor greatest = bags.folded(segment_max, rows, -infinity);
  const std::int64_t none = indices.size(0);
  const Tensor candidates = where(rows == bags.rows_of(greatest), positions_along(rows, 0), none);
  const Tensor winners =
      index_select(pad(indices, {0}, {1}), 0, minimum(bags.folded(segment_min, candidates, none), none));
  return {cast(where(column(sizes) > 0, greatest, 0), table.dtype()), owners, sizes, winners};
}

Tensor embedding_bag_backward(const Tensor& gradient, const Index& indices, const Tensor& offsets,
                              const Tensor& /*owners*/, const Tensor& /*sizes*/, const Tensor& winners,
                              std::int64_t rows, bool scales, int mode, bool sparse, const Tensor& weights,
                              std::int64_t padding) {
  require(!sparse, "the gradient is sparse");
  const Bags bags(indices, offsets, gradient.size(0), padding);
  if (BagMode(mode) == BagMode::max) {
    Tensor result = zeros({rows, gradient.size(1)}, gradient.dtype(), gradient.device());
    scatter_add(result, 0, winners, where(column(bags.sizes) > 0, gradient, 0));
    return result;
  }
  const Tensor terms =
      bags.rows_of(BagMode(mode) == BagMode::mean ? gradient / column(maximum(bags.sizes, 1)) : gradient);
  return table_gradient(weights.defined() ? terms * column(weights) : terms, indices, rows, padding, scales);
}

Tensor bag_weights_backward(const Tensor& gradient, const Tensor& table, const Index& indices,
                            const Tensor& offsets, const Tensor& /*owners*/, int /*mode*/,
                            std::int64_t padding) {
  require_same_dtype(table, {&gradient});
  const Tensor of_bags = Bags(indices, offsets, gradient.size(0), padding).rows_of(widened(gradient));
  return cast(sum(of_bags * widened(embedding(table, indices)), 1), table.dtype());
}

void renormalize_rows(const Tensor& table, const Index& indices, double limit, double order) {
  require_rows(table, indices, {.counts_from_end = true});
  const Tensor index = wrapped(flatten(indices), table.size(0));
  const Tensor rows = widened(embedding(table, index));
  const Tensor norms = norm_of(rows, order, 1, true);
  scatter(table, 0, column(index), where(norms > limit, rows * (limit / (norms + 1e-7)), rows));
}

}  // namespace

Table embedding_ops() {
  return {
      {"embedding",
       [](const Tensor& table, const Index& indices) {
         require(indices.dtype() == DType::i64 || indices.dtype() == DType::i32,
                 "indices must be int64 or int32");
         require_rows(table, indices);
         return embedding(table, indices);
       }},
      on_floats("embedding_dense_backward",
                [](const Tensor& gradient, const Index& indices, std::int64_t rows, std::int64_t padding,
                   bool scales) { return table_gradient(gradient, indices, rows, padding, scales); }),
      {"embedding_renorm_", renormalize_rows},
      // These widen the rows that they pick, and not the whole table.
      {"_embedding_bag _embedding_bag_forward_only", embedding_bag},
      {"_embedding_bag_per_sample_weights_backward", bag_weights_backward},
      on_floats("_embedding_bag_backward", embedding_bag_backward),
  };
}

}  // namespace torch_frit::ops
