#include <limits>

#include <frit/creation.h>
#include <frit/elementwise.h>
#include <frit/views.h>

#include "ir/bits.h"
#include "ops/primitives.h"
#include "ops/promotion.h"

namespace frit {
namespace {

using ops::common_dtype;
using ops::Converted;
using ops::real_dtype;

constexpr double infinity = std::numeric_limits<double>::infinity();

Tensor unary(OpCode code, const Tensor& x) { return ops::submit(x, {.code = code, .inputs = {x}}); }

Tensor real_unary(OpCode code, const Tensor& x) {
  return is_float(x.dtype()) ? unary(code, x) : unary(code, cast(x, DType::f32));
}

Tensor to_whole(OpCode code, const Tensor& x) { return is_float(x.dtype()) ? unary(code, x) : clone(x); }

/// The operand that says which device an op runs on.
const Tensor& anchor_of(OpCode code, const Operand& a, const Operand& b) {
  if (!a.is_tensor() && !b.is_tensor()) fail("{}: one operand must be a tensor", ir::info_of(code).name);
  return (a.is_tensor() ? a : b).tensor();
}

Tensor binary_in(DType dtype, OpCode code, const Operand& a, const Operand& b,
                 const Tensor* destination = nullptr) {
  if (dtype == DType::boolean && code == OpCode::add) code = OpCode::bit_or;
  if (dtype == DType::boolean && code == OpCode::multiply) code = OpCode::bit_and;
  const auto submit = [&](const Operand& left, const Operand& right) {
    return ops::submit(
        anchor_of(code, a, b),
        {.code = code, .inputs = {left.borrowed(), right.borrowed()}, .destination = destination});
  };
  const auto is_ready = [&](const Operand& x) { return !x.is_tensor() || x.tensor().dtype() == dtype; };
  if (is_ready(a) && is_ready(b)) return submit(a, b);
  const Converted left(a, dtype);
  const Converted right(b, dtype);
  return submit(left.operand(), right.operand());
}

Tensor binary(OpCode code, const Operand& a, const Operand& b) {
  return binary_in(common_dtype(a, b), code, a, b);
}

Tensor real_binary(OpCode code, const Operand& a, const Operand& b) {
  return binary_in(real_dtype(common_dtype(a, b)), code, a, b);
}

Tensor compare(OpCode code, const Operand& a, const Operand& b) {
  const DType dtype = common_dtype(a, b);
  // A scalar must not wrap: every u8 is less than 300.
  const auto wraps = [&](const Operand& x) { return x.is_scalar() && !ops::holds(dtype, x.scalar()); };
  return binary_in(is_integer(dtype) && (wraps(a) || wraps(b)) ? DType::f64 : dtype, code, a, b);
}

/// A scalar must not wrap here either: 256 is no bound on a u8, and not a bound of 0.
Tensor bound(OpCode code, const Operand& a, const Operand& b) {
  const DType dtype = common_dtype(a, b);
  const auto saturated = [&](const Operand& x) -> Operand {
    if (!x.is_scalar() || !is_integer(dtype) || ops::holds(dtype, x.scalar())) return x;
    return ir::decode(ir::identity_of(x.scalar().as<double>() < 0 ? OpCode::maximum : OpCode::minimum, dtype),
                      dtype);
  };
  return binary_in(dtype, code, saturated(a), saturated(b));
}

Tensor logical(OpCode code, const Operand& a, const Operand& b) {
  return binary_in(DType::boolean, code, a, b);
}

void require_assignable(std::string_view name, DType dtype, const Tensor& destination) {
  if (ops::kind_of(dtype) > ops::kind_of(destination.dtype())) {
    fail("{}: cannot write a result of {} in place into {}", name, name_of(dtype), to_string(destination));
  }
}

void update(OpCode code, const Tensor& destination, const Operand& value) {
  DType dtype = common_dtype(destination, value);
  if (code == OpCode::divide) dtype = real_dtype(dtype);
  if (dtype == destination.dtype()) {
    binary_in(dtype, code, destination, value, &destination);
  } else {
    require_assignable(ir::info_of(code).name, dtype, destination);
    assign(destination, binary_in(dtype, code, destination, value));
  }
}

/// A division towards zero, and where rounding down would give a quotient that is one less.
struct TruncatedDivision {
  TruncatedDivision(const Operand& a, const Operand& b)
      : dtype(common_dtype(a, b)),
        divisor(widen(b, anchor_of(OpCode::fmod, a, b).device())),
        dividend(widen(a, divisor.device())),
        rest(fmod(dividend, divisor)),
        overshoots(((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0))) {}

  Tensor widen(const Operand& x, Device device) const {
    return ops::rounded(ops::as_tensor(x, dtype, device), ir::compute_dtype(dtype));
  }

  DType dtype;
  Tensor divisor;
  Tensor dividend;
  Tensor rest;
  Tensor overshoots;
};

}  // namespace

Tensor cast(const Tensor& x, DType dtype) {
  ops::require_defined("cast", x);
  return x.dtype() == dtype ? x : ops::submit(x, {.code = OpCode::cast, .inputs = {x}, .dtype = dtype});
}

Tensor operator-(const Tensor& x) { return unary(OpCode::negate, x); }
Tensor operator+(const Operand& a, const Operand& b) { return binary(OpCode::add, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return binary(OpCode::subtract, a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return binary(OpCode::multiply, a, b); }
Tensor operator/(const Operand& a, const Operand& b) { return real_binary(OpCode::divide, a, b); }
Tensor fmod(const Operand& a, const Operand& b) { return binary(OpCode::fmod, a, b); }
Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }

Tensor trunc_divide(const Operand& a, const Operand& b) {
  Tensor quotient = binary(OpCode::divide, a, b);
  return is_float(quotient.dtype()) ? trunc(quotient) : std::move(quotient);
}

Tensor remainder(const Operand& a, const Operand& b) {
  const TruncatedDivision division(a, b);
  return ops::rounded(where(division.overshoots, division.rest + division.divisor, division.rest),
                      division.dtype);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  const auto [dtype, divisor, dividend, rest, overshoots] = TruncatedDivision(a, b);
  const Tensor quotient = binary(OpCode::divide, dividend, divisor);
  if (!is_float(dtype)) return quotient - overshoots;
  // `floor(quotient)` would be one too large where the division rounded up to a whole number.
  const Tensor whole = round((dividend - rest) / divisor) - overshoots;
  const Tensor with_signed_zero = where(whole == 0, quotient * 0, whole);
  return ops::rounded(where(divisor == 0, quotient, with_signed_zero), dtype);
}

Tensor pow(const Operand& base, const Operand& exponent) {
  // Squares and cubes are most powers in networks, and a general power costs as much as 80 multiplications.
  if (base.is_tensor() && exponent.is_scalar() && is_float(base.tensor().dtype())) {
    const auto power = exponent.scalar().as<double>();
    if (power == 2) return square(base.tensor());
    if (power == 3) return ops::widened(base.tensor(), [](const Tensor& x) { return x * x * x; });
  }
  return binary(OpCode::power, base, exponent);
}

Tensor square(const Tensor& x) { return x * x; }
Tensor abs(const Tensor& x) { return unary(OpCode::abs, x); }
Tensor sign(const Tensor& x) { return unary(OpCode::sign, x); }
Tensor minimum(const Operand& a, const Operand& b) { return bound(OpCode::minimum, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return bound(OpCode::maximum, a, b); }

Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) {
  return minimum(maximum(x, low), high);
}

Tensor floor(const Tensor& x) { return to_whole(OpCode::floor, x); }
Tensor ceil(const Tensor& x) { return to_whole(OpCode::ceil, x); }
Tensor trunc(const Tensor& x) { return to_whole(OpCode::trunc, x); }
Tensor round(const Tensor& x) { return to_whole(OpCode::round, x); }

Tensor sqrt(const Tensor& x) { return real_unary(OpCode::sqrt, x); }
Tensor exp(const Tensor& x) { return real_unary(OpCode::exp, x); }
Tensor expm1(const Tensor& x) { return real_unary(OpCode::expm1, x); }
Tensor log(const Tensor& x) { return real_unary(OpCode::log, x); }
Tensor log1p(const Tensor& x) { return real_unary(OpCode::log1p, x); }
Tensor log2(const Tensor& x) { return real_unary(OpCode::log2, x); }
Tensor log10(const Tensor& x) { return real_unary(OpCode::log10, x); }
Tensor erf(const Tensor& x) { return real_unary(OpCode::erf, x); }
Tensor sin(const Tensor& x) { return real_unary(OpCode::sin, x); }
Tensor cos(const Tensor& x) { return real_unary(OpCode::cos, x); }
Tensor tan(const Tensor& x) { return real_unary(OpCode::tan, x); }
Tensor asin(const Tensor& x) { return real_unary(OpCode::asin, x); }
Tensor acos(const Tensor& x) { return real_unary(OpCode::acos, x); }
Tensor atan(const Tensor& x) { return real_unary(OpCode::atan, x); }
Tensor sinh(const Tensor& x) { return real_unary(OpCode::sinh, x); }
Tensor cosh(const Tensor& x) { return real_unary(OpCode::cosh, x); }
Tensor tanh(const Tensor& x) { return real_unary(OpCode::tanh, x); }
Tensor asinh(const Tensor& x) { return real_unary(OpCode::asinh, x); }
Tensor acosh(const Tensor& x) { return real_unary(OpCode::acosh, x); }
Tensor atanh(const Tensor& x) { return real_unary(OpCode::atanh, x); }
Tensor atan2(const Operand& y, const Operand& x) { return real_binary(OpCode::atan2, y, x); }
Tensor reciprocal(const Tensor& x) { return 1 / x; }

Tensor rsqrt(const Tensor& x) {
  return ops::widened(x, [](const Tensor& wide) { return 1 / sqrt(wide); });
}

Tensor operator==(const Operand& a, const Operand& b) { return compare(OpCode::equal, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return compare(OpCode::not_equal, a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return compare(OpCode::less, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare(OpCode::less_equal, a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return b < a; }
Tensor operator>=(const Operand& a, const Operand& b) { return b <= a; }

Tensor isnan(const Tensor& x) { return compare(OpCode::not_equal, x, x); }
Tensor isinf(const Tensor& x) { return real_unary(OpCode::abs, x) == infinity; }
Tensor isfinite(const Tensor& x) { return real_unary(OpCode::abs, x) < infinity; }

Tensor logical_not(const Tensor& x) { return ~*Converted(x, DType::boolean); }
Tensor logical_and(const Operand& a, const Operand& b) { return logical(OpCode::bit_and, a, b); }
Tensor logical_or(const Operand& a, const Operand& b) { return logical(OpCode::bit_or, a, b); }
Tensor logical_xor(const Operand& a, const Operand& b) { return logical(OpCode::bit_xor, a, b); }

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  const DType dtype = common_dtype(if_true, if_false);
  const Converted first(if_true, dtype);
  const Converted second(if_false, dtype);
  OperationIr op{.code = OpCode::where, .inputs = {condition, first.operand(), second.operand()}};
  if (!if_true.is_tensor() && !if_false.is_tensor()) op.dtype = dtype;
  return ops::submit(condition, op);
}

Tensor operator~(const Tensor& x) { return unary(OpCode::bit_not, x); }
Tensor operator&(const Operand& a, const Operand& b) { return binary(OpCode::bit_and, a, b); }
Tensor operator|(const Operand& a, const Operand& b) { return binary(OpCode::bit_or, a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return binary(OpCode::bit_xor, a, b); }
Tensor operator<<(const Operand& a, const Operand& b) { return binary(OpCode::shift_left, a, b); }
Tensor operator>>(const Operand& a, const Operand& b) { return binary(OpCode::shift_right, a, b); }

void operator+=(const Tensor& x, const Operand& value) { update(OpCode::add, x, value); }
void operator-=(const Tensor& x, const Operand& value) { update(OpCode::subtract, x, value); }
void operator*=(const Tensor& x, const Operand& value) { update(OpCode::multiply, x, value); }
void operator/=(const Tensor& x, const Operand& value) { update(OpCode::divide, x, value); }
void operator&=(const Tensor& x, const Operand& value) { update(OpCode::bit_and, x, value); }
void operator|=(const Tensor& x, const Operand& value) { update(OpCode::bit_or, x, value); }
void operator^=(const Tensor& x, const Operand& value) { update(OpCode::bit_xor, x, value); }
void operator<<=(const Tensor& x, const Operand& value) { update(OpCode::shift_left, x, value); }
void operator>>=(const Tensor& x, const Operand& value) { update(OpCode::shift_right, x, value); }

void operator%=(const Tensor& x, const Operand& value) {
  require_assignable("remainder", common_dtype(x, value), x);
  assign(x, remainder(x, value));
}

}  // namespace frit
