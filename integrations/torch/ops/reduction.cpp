#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

using Dimensions = const std::optional<Dims>&;
using Reduce = Tensor (*)(const Tensor&, const Axes&, bool);

Tensor in_dtype(const Tensor& x, std::optional<DType> dtype) { return dtype ? cast(x, *dtype) : x; }

template <Reduce reduce>
Tensor over(const Tensor& x, Dimensions dimensions, bool keep_dims) {
  return reduce(x, axes_of(x, dimensions), keep_dims);
}

template <Reduce reduce>
Tensor accumulated(const Tensor& x, Dimensions dimensions, bool keep_dims, std::optional<DType> dtype) {
  return in_dtype(over<reduce>(in_dtype(x, dtype), dimensions, keep_dims), dtype);
}

template <Reduce reduce>
Tensor accumulated_whole(const Tensor& x, std::optional<DType> dtype) {
  return accumulated<reduce>(x, std::nullopt, false, dtype);
}

/// Over one dimension, or over all of them.
template <Reduce reduce>
Tensor over_one(const Tensor& x, std::optional<std::int64_t> dimension, bool keep_dims) {
  return over<reduce>(x, dimension ? Dims{*dimension} : Dims(), keep_dims);
}

template <Reduce reduce>
Tensor over_all(const Tensor& x) {
  return reduce(x, Axes::all(), false);
}

template <Reduce first, Reduce second>
Tensors both(const Tensor& x, std::optional<std::int64_t> dimension, bool keep_dims) {
  return {over_one<first>(x, dimension, keep_dims), over_one<second>(x, dimension, keep_dims)};
}

Tensor float_mean(const Tensor& x, const Axes& axes, bool keep_dims) {
  require(is_float(x.dtype()), "it needs floats");
  return mean(x, axes, keep_dims);
}

Tensor sum_of_numbers(const Tensor& x, const Axes& axes, bool keep_dims) {
  return sum(is_float(x.dtype()) ? where(isnan(x), 0, x) : x, axes, keep_dims);
}

/// `any` and `all` keep bytes as bytes.
template <Reduce reduce>
Tensor truth(const Tensor& x, const Axes& axes, bool keep_dims) {
  return cast(reduce(x, axes, keep_dims), x.dtype() == DType::u8 ? DType::u8 : DType::boolean);
}

/// For these, an empty list means no axis.
template <Reduce reduce>
Tensor truth_over(const Tensor& x, Dimensions dimensions, bool keep_dims) {
  return truth<reduce>(x, dimensions && dimensions->empty() ? Dims() : axes_of(x, dimensions), keep_dims);
}

Tensor variance_over(const Tensor& x, Dimensions dimensions, std::optional<double> correction,
                     bool keep_dims) {
  return variance(x, axes_of(x, dimensions), keep_dims, correction.value_or(1));
}

Tensor deviation_over(const Tensor& x, Dimensions dimensions, std::optional<double> correction,
                      bool keep_dims) {
  return sqrt(variance_over(x, dimensions, correction, keep_dims));
}

template <auto spread>
Tensors with_mean(const Tensor& x, Dimensions dimensions, std::optional<double> correction, bool keep_dims) {
  return {spread(x, dimensions, correction, keep_dims), over<mean>(x, dimensions, keep_dims)};
}

Tensor vector_norm(const Tensor& x, std::optional<double> order, Dimensions dimensions, bool keep_dims,
                   std::optional<DType> dtype) {
  const DType result = dtype.value_or(x.dtype());
  require(is_float(x.dtype()) && promote(x.dtype(), result) == result, "the dtype would narrow");
  require(x.element_count() > 0 || order.value_or(2) >= 0, "an empty vector has no such norm");
  return cast(norm_of(widened(cast(x, result)), order.value_or(2), axes_of(x, dimensions), keep_dims),
              result);
}

template <Tensor (*scan)(const Tensor&, int)>
Tensor scanned(const Tensor& x, std::int64_t dimension, std::optional<DType> dtype) {
  return reshape(in_dtype(scan(at_least_1d(in_dtype(x, dtype)), axis_of(x, dimension)), dtype), x.shape());
}

/// The running extreme, and the last position that had it.
template <Tensor (*scan)(const Tensor&, int)>
Tensors running_extreme(const Tensor& input, std::int64_t dimension) {
  const int axis = axis_of(input, dimension);
  const Tensor x = at_least_1d(input);
  const Tensor values = scan(x, axis);
  const Tensor positions = cummax(where((x == values) | isnan(x), positions_along(x, axis), 0), axis);
  return {reshape(values, input.shape()), reshape(positions, input.shape())};
}

Tensor log_sum_exp(const Tensor& x, const Dims& dimensions, bool keep_dims) {
  const Dims axes = axes_of(x, dimensions);
  require(!dimensions.empty() || x.rank() == 0, "it needs dimensions");
  if (x.element_count() == 0) return log(sum(x, axes, keep_dims));
  const Tensor peak = max(x, axes, true);
  const Tensor shift = where(isinf(peak), 0, peak);
  const Tensor total = sum(exp(x - shift), axes, keep_dims);
  return log(total) + reshape(shift, total.shape());
}

/// No one shift keeps every prefix from underflowing. So neighbours are joined, and the scan of those pairs
/// gives every other result, and the start of the rest.
void scan_log_add_exp(const Tensor& result, const Tensor& x, int axis) {
  const auto every_other = [&](const Tensor& line, std::int64_t first, std::int64_t end = to_end) {
    return slice(line, axis, first, end, 2);
  };
  assign(slice(result, axis, 0, 1), slice(x, axis, 0, 1));
  if (x.size(axis) < 2) return;
  scan_log_add_exp(every_other(result, 1), log_add_exp(every_other(x, 0, -1), every_other(x, 1)), axis);
  assign(every_other(result, 2), log_add_exp(every_other(result, 1, -1), every_other(x, 2)));
}

Tensor log_cumulative_sum_exp(const Tensor& x, std::int64_t dimension) {
  Tensor result = empty(x.shape(), x.dtype(), x.device());
  scan_log_add_exp(at_least_1d(result), at_least_1d(x), axis_of(x, dimension));
  return result;
}

Tensor trace(const Tensor& x) {
  require(x.rank() == 2 && x.dtype() != DType::boolean, "it needs a matrix of numbers");
  const Dims& strides = x.layout().strides;
  return sum(as_strided(x, {std::min(x.size(0), x.size(1))}, {strides[0] + strides[1]}));
}

}  // namespace

Table reduction_ops() {
  return {
      {"sum", accumulated_whole<sum>},
      {"sum.dim_IntList", accumulated<sum>},
      {"nansum", accumulated<sum_of_numbers>},
      {"mean", accumulated_whole<float_mean>},
      {"mean.dim", accumulated<float_mean>},
      {"prod", accumulated_whole<prod>},
      {"prod.dim_int",
       [](const Tensor& x, std::int64_t dimension, bool keep_dims, std::optional<DType> dtype) {
         return accumulated<prod>(x, Dims{dimension}, keep_dims, dtype);
       }},
      {"count_nonzero.dim_IntList",
       [](const Tensor& x, Dimensions dimensions) { return over<sum>(x != 0, dimensions, false); }},
      {"trace", trace},
      {"logsumexp", log_sum_exp, Strides::contiguous, Typing::real},

      {"max", over_all<max>},
      {"min", over_all<min>},
      {"amax", over<max>},
      {"amin", over<min>},
      {"argmax", over_one<argmax>},
      {"argmin", over_one<argmin>},
      {"max.dim", both<max, argmax>},
      {"min.dim", both<min, argmin>},
      {"aminmax", both<min, max>},
      {"any", over_all<truth<any>>},
      {"all", over_all<truth<all>>},
      {"any.dim", over_one<truth<any>>},
      {"all.dim", over_one<truth<all>>},
      {"any.dims", truth_over<any>},
      {"all.dims", truth_over<all>},

      on_floats("var.correction", variance_over),
      on_floats("std.correction", deviation_over),
      on_floats("var_mean.correction", with_mean<variance_over>),
      on_floats("std_mean.correction", with_mean<deviation_over>),
      {"linalg_vector_norm norm.ScalarOpt_dim_dtype", vector_norm},
      {"norm.ScalarOpt_dim",
       [](const Tensor& x, std::optional<double> order, Dimensions dimensions, bool keep_dims) {
         return vector_norm(x, order, dimensions, keep_dims, std::nullopt);
       }},

      {"cumsum", scanned<cumsum>},
      {"cumprod", scanned<cumprod>},
      {"cummax", running_extreme<cummax>},
      {"cummin", running_extreme<cummin>},
      on_floats("_logcumsumexp", log_cumulative_sum_exp),
  };
}

}  // namespace torch_frit::ops
