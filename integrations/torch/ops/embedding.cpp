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

/// Which bag each index goes to. Padding, and what lies after the last bag, goes to a spare one at the end.
struct Bags {
  Bags(const Tensor& indices, const Tensor& offsets, std::int64_t bag_count, std::int64_t padding)
      : count(bag_count),
        owners(where(indices == padding, count, count_begun(offsets, indices.size(0)) - 1)),
        sizes(padding >= 0 ? total(ones_like(owners)) : lengths(offsets, indices.size(0))) {}

  Tensor lengths(const Tensor& offsets, std::int64_t end) const {
    const Tensor edges = pad(cast(offsets, DType::i64), {0}, {1}, end);
    return slice(edges, 0, 1, count + 1) - slice(edges, 0, 0, count);
  }

  Tensor total(const Tensor& x) const { return slice(spread(x, 0, owners, count + 1), 0, 0, count); }

  /// The row of each index's bag.
  Tensor rows_of(const Tensor& x) const { return index_select(pad(x, {0, 0}, {1, 0}), 0, owners); }

  /// For each bag and column, the extreme of its rows and `start`.
  Tensor extreme(const Tensor& rows, Scalar start, decltype(&scatter_max) combine) const {
    const Tensor result = full({count + 1, rows.size(1)}, start, rows.dtype(), rows.device());
    if (rows.size(0) > 0) combine(result, 0, column(owners), rows);
    return slice(result, 0, 0, count);
  }

  std::int64_t count;
  Tensor owners;
  Tensor sizes;
};

Tensors embedding_bag(const Tensor& table, const Index& indices, const Tensor& offsets, bool /*scales*/,
                      int mode, bool /*sparse*/, const Tensor& weights, bool has_last_offset,
                      std::int64_t padding) {
  require(indices.rank() == 1 && offsets.rank() == 1 && offsets.size(0) >= int{has_last_offset},
          "the indices and offsets must be vectors");
  require(!weights.defined() || (BagMode(mode) == BagMode::sum && weights.shape() == indices.shape()),
          "the weights do not fit");
  require_rows(table, indices);
  const Bags bags(indices, offsets, offsets.size(0) - int{has_last_offset}, padding);
  const Tensor rows = embedding(table, indices);
  const Tensor owners = cast(bags.owners, indices.dtype());
  const Tensor sizes = cast(bags.sizes, indices.dtype());
  if (BagMode(mode) != BagMode::max) {
    const Tensor sums = bags.total(weights.defined() ? rows * column(weights) : rows);
    return {BagMode(mode) == BagMode::mean ? sums / column(maximum(sizes, 1)) : sums, owners, sizes, sizes};
  }
  const Tensor greatest = bags.extreme(rows, -infinity, scatter_max);
  const std::int64_t none = indices.size(0);
  const Tensor candidates = where(rows == bags.rows_of(greatest), positions_along(rows, 0), none);
  const Tensor winners = index_select(pad(indices, {0}, {1}), 0, bags.extreme(candidates, none, scatter_min));
  return {where(column(sizes) > 0, greatest, 0), owners, sizes, winners};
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
  return sum(Bags(indices, offsets, gradient.size(0), padding).rows_of(gradient) * embedding(table, indices),
             1);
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
      on_floats("_embedding_bag _embedding_bag_forward_only", embedding_bag),
      on_floats("_embedding_bag_backward", embedding_bag_backward),
      on_floats("_embedding_bag_per_sample_weights_backward", bag_weights_backward),
  };
}

}  // namespace torch_frit::ops
