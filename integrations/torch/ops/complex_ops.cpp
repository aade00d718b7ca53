// The ops that mix the two parts of complex inputs. Those that do not are listed in tables.cpp.

#include <numbers>

#include <frit/linalg.h>

#include "complex_math.h"
#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

using In = const Complex&;
using Dimensions = const std::optional<Dims>&;

Complex power_of_number(In z, ComplexNumber exponent) {
  if (exponent == 0.0) return complex_like(z.real, 1);
  if (exponent == 1.0) return z;
  if (exponent == 2.0) return z * z;
  if (exponent == 3.0) return z * z * z;
  if (exponent == 0.5) return square_root(z);
  if (exponent == -0.5 || exponent == -1.0 || exponent == -2.0) return inverse(power_of_number(z, -exponent));
  return power(z, complex_like(z.real, exponent));
}

/// In the diagonal, which turns the circular functions into the hyperbolic ones.
Complex mirrored(In z) { return {z.imag, z.real}; }

Complex direction(In z) {
  const Tensor length = modulus(z);
  return both(z, [&](const Tensor& part) { return where(length == 0, 0, part / length); });
}

Complex interpolate_by(In a, In b, In weight) {
  return choose(modulus(weight) < 0.5, a + (weight * (b - a)),
                b - ((b - a) * (complex_like(weight.real, 1) - weight)));
}

Tensor are_equal(In a, In b) { return (a.real == b.real) & (a.imag == b.imag); }

ComplexNumber only_element(In z) {
  require(z.real.element_count() > 0, "the tensor is empty");
  const auto parts =
      cast(stack({as_strided(z.real, {}, {}), as_strided(z.imag, {}, {})}), DType::f64).to_vector<double>();
  return {parts[0], parts[1]};
}

// Reductions.

Complex in_dtype(In z, std::optional<DType> dtype, const Call& call, std::size_t position) {
  require(!dtype || call.is_complex(position), "the dtype is not complex");
  return both(z, [&](const Tensor& part) { return cast(part, dtype.value_or(part.dtype())); });
}

Complex part_along(In z, int axis, std::int64_t first, std::int64_t end = to_end, std::int64_t step = 1) {
  return both(z, [&](const Tensor& part) { return slice(part, axis, first, end, step); });
}

void assign_both(In destination, In source) {
  assign(destination.real, source.real);
  assign(destination.imag, source.imag);
}

/// By halves, and keeps the axis.
Complex product_along(In z, int axis) {
  const std::int64_t length = z.real.size(axis);
  if (length == 0)
    return complex_like(empty(resized(z.real.shape(), axis, 1), z.real.dtype(), z.real.device()), 1);
  if (length == 1) return z;
  const std::int64_t half = length / 2;
  const Complex of_pairs =
      product_along(part_along(z, axis, 0, half) * part_along(z, axis, half, 2 * half), axis);
  return length % 2 == 0 ? of_pairs : of_pairs * part_along(z, axis, -1);
}

Complex product_of_all(In z, std::optional<DType> dtype, const Call& call) {
  const Complex line = both(in_dtype(z, dtype, call, 1),
                            [](const Tensor& part) { return reshape(part, {part.element_count()}); });
  return both(product_along(line, 0), [](const Tensor& part) { return reshape(part, {}); });
}

Complex product_over(In z, std::int64_t dimension, bool keep_dims, std::optional<DType> dtype,
                     const Call& call) {
  const int axis = axis_of(z.real, dimension);
  const Complex product = product_along(both(in_dtype(z, dtype, call, 3), at_least_1d), axis);
  return both(product, [&](const Tensor& part) {
    return keep_dims && z.real.rank() > 0 ? part : squeeze(part, axis);
  });
}

/// The scan of the products of neighbours gives every other result, and the start of the rest.
void scan_product(In result, In z, int axis) {
  const auto every_other = [&](In line, std::int64_t first, std::int64_t end = to_end) {
    return part_along(line, axis, first, end, 2);
  };
  assign_both(part_along(result, axis, 0, 1), part_along(z, axis, 0, 1));
  if (z.real.size(axis) < 2) return;
  scan_product(every_other(result, 1), every_other(z, 0, -1) * every_other(z, 1), axis);
  assign_both(every_other(result, 2), every_other(result, 1, -1) * every_other(z, 2));
}

Complex cumulative_product(In input, std::int64_t dimension, std::optional<DType> dtype, const Call& call) {
  const Complex z = in_dtype(input, dtype, call, 2);
  Complex result =
      both(z, [](const Tensor& part) { return empty(part.shape(), part.dtype(), part.device()); });
  scan_product(both(result, at_least_1d), both(z, at_least_1d), axis_of(z.real, dimension));
  return result;
}

Complex log_sum_exp(In z, const Dims& dimensions, bool keep_dims) {
  require(!dimensions.empty() || z.real.rank() == 0, "it needs dimensions");
  const Dims axes = axes_of(z.real, dimensions);
  const Tensor peak = z.real.element_count() > 0 ? max(z.real, axes, true) : sum(z.real, axes, true);
  const Tensor shift = where(isinf(peak), 0, peak);
  const Complex terms = exponential({z.real - shift, z.imag});
  const Complex result =
      logarithm(both(terms, [&](const Tensor& part) { return sum(part, axes, keep_dims); }));
  return {result.real + reshape(shift, result.real.shape()), result.imag};
}

template <bool takes_root>
Tensor spread_over(In z, Dimensions dimensions, std::optional<double> correction, bool keep_dims) {
  const Complex each = both(z, [&](const Tensor& part) {
    return variance(part, axes_of(part, dimensions), keep_dims, correction.value_or(1));
  });
  return takes_root ? sqrt(each.real + each.imag) : each.real + each.imag;
}

template <bool takes_root>
std::pair<Tensor, Complex> spread_with_mean(In z, Dimensions dimensions, std::optional<double> correction,
                                            bool keep_dims) {
  return {spread_over<takes_root>(z, dimensions, correction, keep_dims),
          both(z, [&](const Tensor& part) { return mean(part, axes_of(part, dimensions), keep_dims); })};
}

Tensor norm_over(In z, std::optional<double> order, Dimensions dimensions, bool keep_dims) {
  require(z.real.element_count() > 0 || order.value_or(2) >= 0, "an empty vector has no such norm");
  return norm_of(modulus(z), order.value_or(2), axes_of(z.real, dimensions), keep_dims);
}

Tensor norm_in_dtype(In z, std::optional<double> order, Dimensions dimensions, bool keep_dims,
                     std::optional<DType> dtype, const Call& call) {
  require(!dtype || promote(z.real.dtype(), *dtype) == *dtype, "the dtype would narrow");
  return norm_over(in_dtype(z, dtype, call, 4), order, dimensions, keep_dims);
}

template <Tensor (*reduce)(const Tensor&, const Axes&, bool)>
Table truth_rows(std::string_view whole, std::string_view over_one, std::string_view over_some) {
  return {{whole, [](In z) { return reduce(is_nonzero(z), Axes::all(), false); }},
          {over_one,
           [](In z, std::int64_t dimension, bool keep_dims) {
             return reduce(is_nonzero(z), axes_of(z.real, Dims{dimension}), keep_dims);
           }},
          {over_some, [](In z, Dimensions dimensions, bool keep_dims) {
             return reduce(is_nonzero(z),
                           dimensions && dimensions->empty() ? Dims() : axes_of(z.real, dimensions),
                           keep_dims);
           }}};
}

// Products.

template <int left_rank, int right_rank>
Complex product(In a, In b) {
  require(a.real.rank() == left_rank && b.real.rank() == right_rank, "the ranks do not fit");
  require(left_rank < 3 || a.real.size(0) == b.real.size(0), "the batch sizes differ");
  require_same_dtype(a.real, {&b.real});
  return bilinear(a, b, matmul);
}

Complex summed_products(In a, In b) {
  return both(product<3, 3>(a, b), [](const Tensor& part) { return sum(part, 0); });
}

Complex outer_product(In a, In b) {
  require(a.real.rank() == 1 && b.real.rank() == 1, "it needs vectors");
  return both(a, [](const Tensor& part) { return unsqueeze(part, 1); }) * b;
}

/// A `beta` of 0 hides NaNs.
template <Complex (*multiply)(In, In)>
Complex added_to(In addend, In a, In b, ComplexNumber beta, ComplexNumber alpha) {
  require_same_dtype(addend.real, {&a.real, &b.real});
  const Complex term = scaled(multiply(a, b), alpha);
  require(broadcast_shape(addend.real.shape(), term.real.shape()) == term.real.shape(),
          "the addend does not broadcast");
  return beta == 0.0 ? term : term + scaled(addend, beta);
}

Complex cross(In a, In b, std::int64_t dimension) {
  const int axis = axis_of(a.real, dimension);
  require(a.real.rank() == b.real.rank() && a.real.size(axis) == 3 && b.real.size(axis) == 3,
          "it needs triples");
  require_same_dtype(a.real, {&b.real});
  const auto next = [&](In z, int places) {
    return both(z, [&](const Tensor& part) {
      return concatenate({slice(part, axis, places), slice(part, axis, 0, places)}, axis);
    });
  };
  return (next(a, 1) * next(b, 2)) - (next(a, 2) * next(b, 1));
}

}  // namespace

Table complex_ops() {
  const auto each = [](std::string_view names, auto function) {
    return pointwise(Typing::floats, names, function);
  };
  Table rows = {
      each("add.Tensor add.Scalar", [](In a, In b, ComplexNumber alpha) { return a + scaled(b, alpha); }),
      each("sub.Tensor sub.Scalar", [](In a, In b, ComplexNumber alpha) { return a - scaled(b, alpha); }),
      each("rsub.Tensor rsub.Scalar", [](In a, In b, ComplexNumber alpha) { return b - scaled(a, alpha); }),
      each("mul.Tensor mul.Scalar", [](In a, In b) { return a * b; }),
      each("div.Tensor div.Scalar", [](In a, In b) { return a / b; }),
      each("div.Tensor_mode div.Scalar_mode",
           [](In a, In b, std::optional<std::string_view> rounding) {
             require(!rounding, "complex numbers cannot be rounded");
             return a / b;
           }),
      each("addcmul", [](In x, In a, In b, ComplexNumber value) { return x + (scaled(a, value) * b); }),
      each("addcdiv", [](In x, In a, In b, ComplexNumber value) { return x + (scaled(a, value) / b); }),
      each("lerp.Tensor lerp.Scalar", interpolate_by),
      each("pow.Tensor_Tensor pow.Scalar", power),
      each("pow.Tensor_Scalar", power_of_number),
      each("reciprocal", inverse),
      each("_conj_physical conj_physical.out conj_physical_", conjugate),
      each("abs", modulus),
      each("angle", [](In z) { return atan2(z.imag, z.real); }),
      each("sgn", direction),
      each("sqrt", square_root),
      each("rsqrt", [](In z) { return inverse(square_root(z)); }),
      each("exp", exponential),
      each("log", logarithm),
      each("exp2", [](In z) { return exponential(scaled(z, std::numbers::ln2)); }),
      each("expm1", exponential_minus_one),
      each("log2", [](In z) { return scaled(logarithm(z), std::numbers::log2e); }),
      each("log10", [](In z) { return scaled(logarithm(z), std::numbers::log10e); }),
      each("log1p", logarithm_of_one_plus),
      each("sigmoid", [](In z) { return inverse(complex_like(z.real, 1) + exponential(scaled(z, -1))); }),
      each("sinh", hyperbolic_sine),
      each("cosh", hyperbolic_cosine),
      each("tanh", hyperbolic_tangent),
      each("sin", [](In z) { return mirrored(hyperbolic_sine(mirrored(z))); }),
      each("cos", [](In z) { return conjugate(hyperbolic_cosine(mirrored(z))); }),
      each("tan", [](In z) { return mirrored(hyperbolic_tangent(mirrored(z))); }),
      each("eq.Tensor eq.Scalar", are_equal),
      each("ne.Tensor ne.Scalar", [](In a, In b) { return ~are_equal(a, b); }),
      each("isnan", [](In z) { return isnan(z.real) | isnan(z.imag); }),
      each("isinf", [](In z) { return isinf(z.real) | isinf(z.imag); }),
      each("logical_and", [](In a, In b) { return is_nonzero(a) & is_nonzero(b); }),
      each("logical_or", [](In a, In b) { return is_nonzero(a) | is_nonzero(b); }),
      each("logical_xor", [](In a, In b) { return is_nonzero(a) ^ is_nonzero(b); }),
      each("logical_not", [](In z) { return ~is_nonzero(z); }),
      {"equal",
       [](In a, In b) -> Scalar {
         return a.real.shape() == b.real.shape() && holds_everywhere(are_equal(a, b));
       }},
      {"_local_scalar_dense", only_element},

      {"prod", product_of_all},
      {"prod.dim_int", product_over},
      {"cumprod", cumulative_product},
      {"logsumexp", log_sum_exp},
      {"var.correction", spread_over<false>},
      {"std.correction", spread_over<true>},
      {"var_mean.correction", spread_with_mean<false>},
      {"std_mean.correction", spread_with_mean<true>},
      {"linalg_vector_norm norm.ScalarOpt_dim_dtype", norm_in_dtype},
      {"norm.ScalarOpt_dim", norm_over},
      {"count_nonzero.dim_IntList",
       [](In z, Dimensions dimensions) { return sum(is_nonzero(z), axes_of(z.real, dimensions)); }},

      {"dot", product<1, 1>},
      {"vdot", [](In a, In b) { return product<1, 1>(conjugate(a), b); }},
      {"mv", product<2, 1>},
      {"mm", product<2, 2>},
      {"bmm", product<3, 3>},
      {"addmv", added_to<product<2, 1>>},
      {"addmm", added_to<product<2, 2>>},
      {"baddbmm", added_to<product<3, 3>>},
      {"addbmm", added_to<summed_products>},
      {"addr", added_to<outer_product>, Strides::like_first},
      {"linalg_cross", cross},
  };
  for (const Table& more :
       {truth_rows<any>("any", "any.dim", "any.dims"), truth_rows<all>("all", "all.dim", "all.dims")})
    rows.insert(rows.end(), more.begin(), more.end());
  return rows;
}

}  // namespace torch_frit::ops
