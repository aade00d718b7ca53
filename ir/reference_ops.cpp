#include "ir/reference_ops.h"

#include <cmath>
#include <limits>
#include <optional>

#include "ir/op_table.h"
#include "support/error.h"

namespace frit::ir {
namespace {

[[noreturn]] void undefined(OpCode op) { fail<Error>("{} has no meaning for this dtype", info_of(op).name); }

template <class T>
std::optional<bool> compare(OpCode op, T a, T b) {
  switch (op) {
    case OpCode::equal: return a == b;
    case OpCode::not_equal: return a != b;
    case OpCode::less: return a < b;
    case OpCode::less_equal: return a <= b;
    default: return std::nullopt;
  }
}

long double transcendental(OpCode op, long double a, long double b) {
  switch (op) {
    case OpCode::exp: return std::exp(a);
    case OpCode::expm1: return std::expm1(a);
    case OpCode::log: return std::log(a);
    case OpCode::log1p: return std::log1p(a);
    case OpCode::log2: return std::log2(a);
    case OpCode::log10: return std::log10(a);
    case OpCode::erf: return std::erf(a);
    case OpCode::sin: return std::sin(a);
    case OpCode::cos: return std::cos(a);
    case OpCode::tan: return std::tan(a);
    case OpCode::asin: return std::asin(a);
    case OpCode::acos: return std::acos(a);
    case OpCode::atan: return std::atan(a);
    case OpCode::sinh: return std::sinh(a);
    case OpCode::cosh: return std::cosh(a);
    case OpCode::tanh: return std::tanh(a);
    case OpCode::asinh: return std::asinh(a);
    case OpCode::acosh: return std::acosh(a);
    case OpCode::atanh: return std::atanh(a);
    case OpCode::power: return std::pow(a, b);
    case OpCode::atan2: return std::atan2(a, b);
    default: undefined(op);
  }
}

double lesser(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<double>::quiet_NaN();
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

// Rounding a double result to a narrower float gives the correctly rounded result of these operations.
Scalar apply_float(OpCode op, double a, double b) {
  if (const auto truth = compare(op, a, b)) return *truth;
  switch (op) {
    case OpCode::negate: return -a;
    case OpCode::abs: return std::abs(a);
    case OpCode::sign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    case OpCode::floor: return std::floor(a);
    case OpCode::ceil: return std::ceil(a);
    case OpCode::trunc: return std::trunc(a);
    case OpCode::round: return std::nearbyint(a);
    case OpCode::sqrt: return std::sqrt(a);
    case OpCode::add: return a + b;
    case OpCode::subtract: return a - b;
    case OpCode::multiply: return a * b;
    case OpCode::divide: return a / b;
    case OpCode::fmod: return std::fmod(a, b);
    case OpCode::minimum: return lesser(a, b);
    case OpCode::maximum: return -lesser(-a, -b);
    default: return static_cast<double>(transcendental(op, a, b));
  }
}

// Wide enough that no operation on two 64-bit integers of either signedness overflows.
__extension__ using Wide = __int128;

Word integer_power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Word result = 1;
  auto square = static_cast<Word>(base);
  for (auto bits = static_cast<Word>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return result;
}

Wide apply_integer(OpCode op, Wide a, Wide b, int width) {
  if (const auto truth = compare(op, a, b)) return *truth ? 1 : 0;
  const int shift = b < 0 || b >= width ? width : static_cast<int>(b);
  switch (op) {
    case OpCode::negate: return -a;
    case OpCode::abs: return a < 0 ? -a : a;
    case OpCode::sign: return a < 0 ? -1 : std::min<Wide>(a, 1);
    case OpCode::bit_not: return width == 1 ? 1 - a : ~a;
    case OpCode::add: return a + b;
    case OpCode::subtract: return a - b;
    case OpCode::multiply: return Wide{static_cast<Word>(a) * static_cast<Word>(b)};
    case OpCode::divide: return b == 0 ? 0 : a / b;
    case OpCode::fmod: return b == 0 ? a : a % b;
    case OpCode::power: return integer_power(a, b);
    case OpCode::minimum: return std::min(a, b);
    case OpCode::maximum: return std::max(a, b);
    case OpCode::bit_and: return a & b;
    case OpCode::bit_or: return a | b;
    case OpCode::bit_xor: return a ^ b;
    case OpCode::shift_left: return a << shift;
    case OpCode::shift_right: return a >> shift;
    default: undefined(op);
  }
}

// Philox4x32-10, from Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3" (2011).
Word philox(Word index, Word counter, Word seed) {
  constexpr Word low = 0xffffffff;
  std::array<Word, 4> x = {index & low, index >> 32, counter & low, counter >> 32};
  std::array<Word, 2> key = {seed & low, seed >> 32};
  for (int round = 0; round < 10; ++round) {
    const Word first = x[0] * 0xD2511F53;
    const Word second = x[2] * 0xCD9E8D57;
    x = {(second >> 32) ^ x[1] ^ key[0], second & low, (first >> 32) ^ x[3] ^ key[1], first & low};
    key = {(key[0] + 0x9E3779B9) & low, (key[1] + 0xBB67AE85) & low};
  }
  return x[0] | (x[1] << 32);
}

}  // namespace

Word apply_op(OpCode op, DType dtype, DType result_dtype, const std::array<Word, 3>& inputs) {
  if (op == OpCode::where) return inputs[0] != 0 ? inputs[1] : inputs[2];
  if (op == OpCode::philox) return philox(inputs[0], inputs[1], inputs[2]);
  if (op == OpCode::cast && dtype == result_dtype && dtype != DType::boolean) return inputs[0];

  const Scalar a = decode(inputs[0], dtype);
  const Scalar b = decode(inputs[1], dtype);
  if (op == OpCode::cast) return encode(a, result_dtype);
  if (is_float(dtype)) return encode(apply_float(op, a.as<double>(), b.as<double>()), result_dtype);
  const auto widen = [&](Scalar value) {
    return is_signed_integer(dtype) ? Wide{value.as<std::int64_t>()} : Wide{value.bits()};
  };
  const int width = dtype == DType::boolean ? 1 : 8 * size_of(dtype);
  return encode(static_cast<Word>(apply_integer(op, widen(a), widen(b), width)), result_dtype);
}

}  // namespace frit::ir
