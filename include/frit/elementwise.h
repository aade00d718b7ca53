#pragma once

#include <frit/operation_ir.h>
#include <frit/tensor.h>

// An `Operand` is a tensor or a scalar, and each call needs at least one tensor. Operands broadcast against
// each other, and are converted to their `result_dtype`.

namespace frit {

/// The smallest dtype of the higher kind (bool, integer, float) that holds both. For u64 with a signed
/// integer there is none, and this throws.
FRIT_API DType promote(DType a, DType b);

/// `promote`, except that a scalar or a tensor of rank 0 matters only if it is of a higher kind than the
/// other operand. A scalar then gives i64 or f32.
FRIT_API DType result_dtype(const Operand& a, const Operand& b);

/// `x` itself if it has that dtype. Floats round to nearest even, integers wrap, and a float becomes an
/// integer by rounding towards zero and saturating.
FRIT_API Tensor cast(const Tensor& x, DType dtype);

// Arithmetic.

FRIT_API Tensor operator-(const Tensor& x);
FRIT_API Tensor operator+(const Operand& a, const Operand& b);
FRIT_API Tensor operator-(const Operand& a, const Operand& b);
FRIT_API Tensor operator*(const Operand& a, const Operand& b);
/// True division: integers give f32.
FRIT_API Tensor operator/(const Operand& a, const Operand& b);
/// The quotient rounded down, and its remainder, which has the sign of `b`.
FRIT_API Tensor floor_divide(const Operand& a, const Operand& b);
FRIT_API Tensor remainder(const Operand& a, const Operand& b);
FRIT_API Tensor operator%(const Operand& a, const Operand& b);
/// The quotient rounded towards zero, and its remainder, which has the sign of `a`.
FRIT_API Tensor trunc_divide(const Operand& a, const Operand& b);
FRIT_API Tensor fmod(const Operand& a, const Operand& b);

FRIT_API Tensor pow(const Operand& base, const Operand& exponent);
FRIT_API Tensor square(const Tensor& x);
FRIT_API Tensor abs(const Tensor& x);
FRIT_API Tensor sign(const Tensor& x);

/// These three propagate NaN.
FRIT_API Tensor minimum(const Operand& a, const Operand& b);
FRIT_API Tensor maximum(const Operand& a, const Operand& b);
FRIT_API Tensor clamp(const Tensor& x, const Operand& low, const Operand& high);

// Rounding, which leaves integers as they are.

FRIT_API Tensor floor(const Tensor& x);
FRIT_API Tensor ceil(const Tensor& x);
FRIT_API Tensor trunc(const Tensor& x);
/// Ties go to the even neighbour.
FRIT_API Tensor round(const Tensor& x);

// Real functions. Integers and booleans give f32.

FRIT_API Tensor reciprocal(const Tensor& x);
FRIT_API Tensor sqrt(const Tensor& x);
FRIT_API Tensor rsqrt(const Tensor& x);
FRIT_API Tensor exp(const Tensor& x);
FRIT_API Tensor expm1(const Tensor& x);
FRIT_API Tensor log(const Tensor& x);
FRIT_API Tensor log1p(const Tensor& x);
/// Exact at the powers of their bases.
FRIT_API Tensor log2(const Tensor& x);
FRIT_API Tensor log10(const Tensor& x);
FRIT_API Tensor erf(const Tensor& x);
FRIT_API Tensor sin(const Tensor& x);
FRIT_API Tensor cos(const Tensor& x);
FRIT_API Tensor tan(const Tensor& x);
FRIT_API Tensor asin(const Tensor& x);
FRIT_API Tensor acos(const Tensor& x);
FRIT_API Tensor atan(const Tensor& x);
FRIT_API Tensor sinh(const Tensor& x);
FRIT_API Tensor cosh(const Tensor& x);
FRIT_API Tensor tanh(const Tensor& x);
FRIT_API Tensor asinh(const Tensor& x);
FRIT_API Tensor acosh(const Tensor& x);
FRIT_API Tensor atanh(const Tensor& x);
FRIT_API Tensor atan2(const Operand& y, const Operand& x);

// Comparisons and logic, which give booleans. Anything but zero is true.

FRIT_API Tensor operator==(const Operand& a, const Operand& b);
FRIT_API Tensor operator!=(const Operand& a, const Operand& b);
FRIT_API Tensor operator<(const Operand& a, const Operand& b);
FRIT_API Tensor operator<=(const Operand& a, const Operand& b);
FRIT_API Tensor operator>(const Operand& a, const Operand& b);
FRIT_API Tensor operator>=(const Operand& a, const Operand& b);
FRIT_API Tensor isnan(const Tensor& x);
FRIT_API Tensor isinf(const Tensor& x);
FRIT_API Tensor isfinite(const Tensor& x);
FRIT_API Tensor logical_not(const Tensor& x);
FRIT_API Tensor logical_and(const Operand& a, const Operand& b);
FRIT_API Tensor logical_or(const Operand& a, const Operand& b);
FRIT_API Tensor logical_xor(const Operand& a, const Operand& b);

/// `condition` must be boolean. Both branches may be scalars.
FRIT_API Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false);

// Bits of integers and booleans. A right shift keeps the sign.

FRIT_API Tensor operator~(const Tensor& x);
FRIT_API Tensor operator&(const Operand& a, const Operand& b);
FRIT_API Tensor operator|(const Operand& a, const Operand& b);
FRIT_API Tensor operator^(const Operand& a, const Operand& b);
FRIT_API Tensor operator<<(const Operand& a, const Operand& b);
FRIT_API Tensor operator>>(const Operand& a, const Operand& b);

// In place: these write through the view, which may be a temporary such as `slice(x, 0, 2, 4)`. The result is
// cast to the dtype of `x`, which must not be of a lower kind.

FRIT_API void operator+=(const Tensor& x, const Operand& value);
FRIT_API void operator-=(const Tensor& x, const Operand& value);
FRIT_API void operator*=(const Tensor& x, const Operand& value);
FRIT_API void operator/=(const Tensor& x, const Operand& value);
FRIT_API void operator%=(const Tensor& x, const Operand& value);
FRIT_API void operator&=(const Tensor& x, const Operand& value);
FRIT_API void operator|=(const Tensor& x, const Operand& value);
FRIT_API void operator^=(const Tensor& x, const Operand& value);
FRIT_API void operator<<=(const Tensor& x, const Operand& value);
FRIT_API void operator>>=(const Tensor& x, const Operand& value);

}  // namespace frit
