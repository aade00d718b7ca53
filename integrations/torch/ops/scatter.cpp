#include "advanced_index.h"
#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

/// The operands of a scatter, with one rank, and with one shape but for the destination's `axis`.
struct Scatter {
  /// An index for each element.
  static Scatter of_elements(const Tensor& x, std::int64_t dimension, const Index& index,
                             const Operand& source) {
    const int axis = axis_of(x, dimension);
    const Tensor target = at_least_1d(x);
    if (index.element_count() == 0) return {};
    require(index.rank() <= 1 ? target.rank() == 1 : index.rank() == target.rank(), "the ranks differ");
    const Dims shape = at_least_1d(index).shape();
    if (source.is_scalar() && is_integer(x.dtype())) require_filler(source, x.dtype());
    index.require_within(target.shape(), axis);
    return checked(leading_block(target, resized(shape, axis, target.size(axis))), axis, at_least_1d(index),
                   source.is_tensor() ? leading_block(at_least_1d(source.tensor()), shape)
                                      : full(shape, source.scalar(), x.dtype(), x.device()));
  }

  /// An index for each slice.
  static Scatter of_slices(const Tensor& x, std::int64_t dimension, const Index& index,
                           const Tensor& source) {
    const int axis = axis_of(x, dimension);
    const Tensor target = at_least_1d(x);
    const Dims shape = resized(target.shape(), axis, index.element_count());
    require(index.rank() <= 1 && at_least_1d(source).shape() == shape, "the shapes do not match");
    index.require_within(target.shape(), axis);
    return checked(target, axis, expand(along(index, axis, target.rank()), shape), at_least_1d(source));
  }

  static Scatter checked(const Tensor& destination, int axis, const Tensor& index, const Tensor& values) {
    require(index.dtype() == DType::i64 || index.dtype() == DType::i32, "indices must be int64 or int32");
    require_same_dtype(destination, {&values});
    return index.element_count() == 0 ? Scatter() : Scatter{destination, axis, index, values};
  }

  void write() const {
    if (index.defined()) scatter(destination, axis, index, values);
  }

  void add() const {
    if (!index.defined()) return;
    (values.dtype() == DType::boolean ? scatter_max : scatter_add)(destination, axis, index, values);
  }

  void reduce(std::string_view how, bool includes_self) const {
    const bool sums = how == "sum" || how == "mean";
    const bool rounds = sums || how == "prod";
    require(rounds || how == "amax" || how == "amin", "the reduction is unknown");
    if (!index.defined()) return;
    require(values.dtype() != DType::boolean, "it needs numbers");
    // Apart, since the values may be a view of the destination.
    const Tensor terms = unrounded(values);
    const Scatter total = {clone(unrounded(destination)), axis, index, terms};
    // Any one of its values is a neutral start for an extreme.
    const Tensor neutral = rounds ? full_like(terms, sums ? 0 : 1) : terms;
    if (!includes_self) scatter(total.destination, axis, index, neutral);
    const auto extreme = how == "amax" ? scatter_max : scatter_min;
    const auto rounding = sums ? scatter_add : scatter_multiply;
    (rounds ? rounding : extreme)(total.destination, axis, index, terms);
    assign(destination, how == "mean" ? mean_from(total.destination, includes_self) : total.destination);
  }

  Tensor mean_from(const Tensor& total, bool includes_self) const {
    // Where the index is the same all along an axis, so are the counts.
    Tensor places = index;
    Dims shape = total.shape();
    for (int other = 0; other < index.rank(); ++other) {
      if (other == axis || index.layout().strides[other] != 0) continue;
      places = slice(places, other, 0, 1);
      shape[other] = 1;
    }
    const Tensor counts = full(shape, includes_self, DType::i64, total.device());
    scatter_add(counts, axis, places, 1);
    return is_float(total.dtype()) ? total / maximum(counts, 1) : floor_divide(total, maximum(counts, 1));
  }

  Tensor destination;
  int axis = 0;
  Tensor index;  ///< Undefined if there is nothing to do.
  Tensor values;
};

void scatter_legacy(const Tensor& x, std::int64_t dimension, const Index& index, const Operand& source,
                    std::string_view how) {
  require(how == "add" || how == "multiply", "the reduction is unknown");
  Scatter::of_elements(x, dimension, index, source).reduce(how == "add" ? "sum" : "prod", true);
}

void index_add(const Tensor& x, std::int64_t dimension, const Index& index, const Tensor& source,
               Scalar alpha) {
  Scatter sums = Scatter::of_slices(x, dimension, index, source);
  if (!sums.index.defined()) return;
  const Tensor destination = sums.destination;
  if (alpha.as<double>() != 1) {
    require_like_elements(alpha, x.dtype());
    sums.destination = unrounded(destination);
    sums.values = cast(unrounded(sums.values) * alpha, sums.destination.dtype());
  }
  sums.add();
  if (sums.destination.dtype() != destination.dtype()) assign(destination, sums.destination);
}

void index_fill(const Tensor& x, std::int64_t dimension, const Index& index, const Operand& value) {
  require(index.rank() <= 1, "the index is not a vector");
  require_filler(value, x.dtype());
  const int axis = axis_of(x, dimension);
  const Tensor target = at_least_1d(x);
  index.require_within(target.shape(), axis, {.counts_from_end = true});
  scatter(target, axis, along(wrapped(index, target.size(axis)), axis, target.rank()), value);
}

void write_or_add(const AdvancedIndex& index, const Tensor& values, bool accumulates) {
  const Tensor terms = expand(values, index.result_shape);
  if (terms.element_count() == 0) return;
  auto [line, axis, positions, slices] = index.for_scatter(terms);
  const Scatter scatter = {std::move(line), axis, std::move(positions), std::move(slices)};
  accumulates ? scatter.add() : scatter.write();
}

void index_put(const Tensor& x, const Indices& indices, const Tensor& values, bool accumulates) {
  require_same_dtype(x, {&values});
  // `x[mask] = 0` need not count the mask.
  if (indices.size() == 1 && indices[0].dtype() == DType::boolean && values.rank() == 0 &&
      indices[0].shape() == part_of(x.shape(), 0, indices[0].rank())) {
    const Dims shape = joined(indices[0].shape(), Dims::filled(x.rank() - indices[0].rank(), 1));
    assign(x, where(reshape(indices[0], shape), accumulates ? x + values : values, x));
    return;
  }
  write_or_add(AdvancedIndex(x, indices), values, accumulates);
}

void put(const Tensor& x, const Index& index, const Tensor& source, bool accumulates) {
  require(index.dtype() == DType::i64, "indices must be int64");
  index.require_within({x.element_count()}, 0, {.counts_from_end = true});
  const Tensor flat = flatten(at_least_1d(x));
  const Scatter scatter =
      Scatter::of_slices(flat, 0, {flatten(wrapped(index, flat.size(0)))}, flatten(source));
  accumulates ? scatter.add() : scatter.write();
  if (flat.handle() != x.handle()) assign(x, reshape(flat, x.shape()));
}

void scatter_masked(const Tensor& x, const Mask& mask, const Tensor& source) {
  require_same_dtype(x, {&source});
  const Tensor chosen = flatten(expand(mask, x.shape()));
  if (source.element_count() == 0) {
    require(holds_everywhere(~chosen), "the source is too short");
    return;
  }
  const Tensor next = gather(flatten(source), 0, where(chosen, cumsum(chosen, 0) - 1, 0));
  assign(x, where(mask, reshape(next, x.shape()), x));
}

}  // namespace

Table scatter_ops() {
  using In = const Tensor&;
  return {
      {"scatter.src scatter.value",
       [](In x, std::int64_t dimension, const Index& index, const Operand& source) {
         Scatter::of_elements(x, dimension, index, source).write();
       }},
      {"scatter_add", [](In x, std::int64_t dimension, const Index& index,
                         In source) { Scatter::of_elements(x, dimension, index, source).add(); }},
      {"scatter_reduce.two",
       [](In x, std::int64_t dimension, const Index& index, In source, std::string_view how,
          bool includes_self) {
         Scatter::of_elements(x, dimension, index, source).reduce(how, includes_self);
       }},
      {"scatter.reduce scatter.value_reduce", scatter_legacy},
      {"index_copy", [](In x, std::int64_t dimension, const Index& index,
                        In source) { Scatter::of_slices(x, dimension, index, source).write(); }},
      {"index_reduce",
       [](In x, std::int64_t dimension, const Index& index, In source, std::string_view how,
          bool includes_self) {
         Scatter::of_slices(x, dimension, index, source).reduce(how, includes_self);
       }},
      {"index_add", index_add},
      {"index_fill_.int_Scalar index_fill_.int_Tensor", index_fill},
      Lowering("_index_put_impl_", index_put).moving({0, 2}),
      {"put_", put},
      {"masked_scatter_", scatter_masked},
  };
}

}  // namespace torch_frit::ops
