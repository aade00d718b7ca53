#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

bool is_given(const Operand& x) { return x.is_tensor() || x.is_scalar(); }

Tensor clamp_between(const Tensor& x, const Operand& low, const Operand& high) {
  require(is_given(low) || is_given(high), "it needs a bound");
  // A bound beyond the dtype does nothing on its own side, and on the other leaves no value to give.
  if (is_integer(x.dtype())) {
    const double greatest = greatest_finite(x.dtype());
    require((!low.is_scalar() || low.scalar().as<double>() <= greatest) &&
                (!high.is_scalar() ||
                 high.scalar().as<double>() >= (is_signed_integer(x.dtype()) ? -greatest - 1 : 0)),
            "a bound does not fit the dtype");
  }
  const Tensor raised = is_given(low) ? maximum(x, low) : x;
  return is_given(high) ? minimum(raised, high) : raised;
}

Tensor replace_non_finite(const Tensor& x, std::optional<double> nan, std::optional<double> positive,
                          std::optional<double> negative) {
  if (!is_float(x.dtype())) return x;
  const double greatest = greatest_finite(x.dtype());
  const Tensor low = where(x == -infinity, negative.value_or(-greatest), x);
  return where(isnan(x), nan.value_or(0), where(x == infinity, positive.value_or(greatest), low));
}

Tensor fill_masked(const Tensor& x, const Mask& mask, const Operand& value) {
  require_filler(value, x.dtype());
  const Tensor filler =
      value.is_scalar() ? full({}, value.scalar(), x.dtype(), x.device()) : cast(value.tensor(), x.dtype());
  return where(mask, filler, x);
}

Scalar are_equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && holds_everywhere(a == b);
}

Scalar only_element(const Tensor& x) {
  const Tensor first = as_strided(x, {}, {});
  require(x.element_count() > 0, "the tensor is empty");
  switch (x.dtype()) {
    case DType::boolean: return first.item<bool>();
    case DType::u64: return first.item<std::uint64_t>();
    case DType::f32: return first.item<float>();
    default: break;
  }
  if (is_float(x.dtype())) return cast(first, DType::f64).item<double>();
  return cast(first, DType::i64).item<std::int64_t>();
}

}  // namespace

Table comparison_ops() {
  using enum Typing;
  using In = const Operand&;
  return {
      pointwise(exact, "eq.Tensor eq.Scalar", [](In a, In b) { return a == b; }),
      pointwise(exact, "ne.Tensor ne.Scalar", [](In a, In b) { return a != b; }),
      pointwise(exact, "lt.Tensor lt.Scalar", [](In a, In b) { return a < b; }),
      pointwise(exact, "le.Tensor le.Scalar", [](In a, In b) { return a <= b; }),
      pointwise(exact, "gt.Tensor gt.Scalar", [](In a, In b) { return a > b; }),
      pointwise(exact, "ge.Tensor ge.Scalar", [](In a, In b) { return a >= b; }),
      pointwise(exact, "isnan", frit::isnan),
      pointwise(exact, "isinf", frit::isinf),
      pointwise(exact, "isposinf", [](const Tensor& x) { return x == infinity; }),
      pointwise(exact, "isneginf", [](const Tensor& x) { return x == -infinity; }),
      pointwise(as_given, "logical_not", frit::logical_not),
      pointwise(as_given, "logical_and", frit::logical_and),
      pointwise(as_given, "logical_or", frit::logical_or),
      pointwise(as_given, "logical_xor", frit::logical_xor),

      pointwise(exact, "where.self",
                [](const Mask& mask, const Tensor& a, In b) { return where(mask, a, b); })
          .moving({1, 2}),
      pointwise(exact, "maximum clamp_min.Tensor", frit::maximum),
      pointwise(exact, "minimum clamp_max.Tensor", frit::minimum),
      pointwise(exact, "clamp_min", [](const Tensor& x, In low) { return clamp_between(x, low, {}); }),
      pointwise(exact, "clamp_max", [](const Tensor& x, In high) { return clamp_between(x, {}, high); }),
      pointwise(exact, "fmax", [](const Tensor& a, In b) { return where(isnan(a) | (b > a), b, a); }),
      pointwise(exact, "fmin", [](const Tensor& a, In b) { return where(isnan(a) | (b < a), b, a); }),
      pointwise(exact, "clamp clamp.Tensor", clamp_between),
      pointwise(exact, "heaviside",
                [](const Tensor& x, In at_zero) { return where(x == 0, at_zero, cast(x > 0, x.dtype())); }),
      pointwise(exact, "nan_to_num", replace_non_finite),
      Lowering("masked_fill.Scalar masked_fill.Tensor", fill_masked).moving({0, 2}),

      {"equal", are_equal},
      {"_local_scalar_dense", only_element},
      {"_assert_async _assert_async.msg",
       [](const Tensor& x) { require(x.element_count() == 1 && holds_everywhere(x), "it does not hold"); }},
  };
}

}  // namespace torch_frit::ops
