#include "devices/codegen/scalar_ops.h"

#include "devices/codegen/math/arithmetic.h"
#include "devices/codegen/math/casts.h"
#include "devices/codegen/math/format.h"
#include "devices/codegen/math/transcendental.h"
#include "ir/op_table.h"
#include "support/error.h"

namespace frit::codegen {
namespace {

/// The ops whose result is a value of the inputs' dtype without any rounding. Gives nothing for the others.
Value emit_exact(OpCode op, std::span<const Value> x) {
  switch (op) {
    case OpCode::negate: return -x[0];
    case OpCode::abs: return math::magnitude(x[0]);
    case OpCode::sign: return math::sign(x[0]);
    case OpCode::floor: return floor(x[0]);
    case OpCode::ceil: return ceil(x[0]);
    case OpCode::trunc: return trunc(x[0]);
    case OpCode::round: return round_to_even(x[0]);
    case OpCode::bit_not: return ~x[0];
    case OpCode::fmod: return math::fmod(x[0], x[1]);
    case OpCode::minimum: return math::minimum(x[0], x[1]);
    case OpCode::maximum: return math::maximum(x[0], x[1]);
    case OpCode::bit_and: return x[0] & x[1];
    case OpCode::bit_or: return x[0] | x[1];
    case OpCode::bit_xor: return x[0] ^ x[1];
    case OpCode::shift_left: return math::shift_left(x[0], x[1]);
    case OpCode::shift_right: return math::shift_right(x[0], x[1]);
    case OpCode::equal: return equal(x[0], x[1]);
    case OpCode::not_equal: return not_equal(x[0], x[1]);
    case OpCode::less: return x[0] < x[1];
    case OpCode::less_equal: return x[0] <= x[1];
    case OpCode::where: return select(x[0], x[1], x[2]);
    case OpCode::philox: return math::philox(x[0], x[1], x[2]);
    default: return {};
  }
}

Value emit_inexact(OpCode op, std::span<const Value> x) {
  switch (op) {
    case OpCode::add: return x[0] + x[1];
    case OpCode::subtract: return x[0] - x[1];
    case OpCode::multiply: return x[0] * x[1];
    case OpCode::divide: return math::divide(x[0], x[1]);
    case OpCode::sqrt: return sqrt(x[0]);
    case OpCode::exp: return math::exp(x[0]);
    case OpCode::expm1: return math::expm1(x[0]);
    case OpCode::log: return math::log(x[0]);
    case OpCode::log1p: return math::log1p(x[0]);
    case OpCode::log2: return math::log2(x[0]);
    case OpCode::log10: return math::log10(x[0]);
    case OpCode::erf: return math::erf(x[0]);
    case OpCode::sin: return math::sin(x[0]);
    case OpCode::cos: return math::cos(x[0]);
    case OpCode::tan: return math::tan(x[0]);
    case OpCode::asin: return math::asin(x[0]);
    case OpCode::acos: return math::acos(x[0]);
    case OpCode::atan: return math::atan(x[0]);
    case OpCode::sinh: return math::sinh(x[0]);
    case OpCode::cosh: return math::cosh(x[0]);
    case OpCode::tanh: return math::tanh(x[0]);
    case OpCode::asinh: return math::asinh(x[0]);
    case OpCode::acosh: return math::acosh(x[0]);
    case OpCode::atanh: return math::atanh(x[0]);
    case OpCode::atan2: return math::atan2(x[0], x[1]);
    case OpCode::power:
      return is_float(x[0].dtype()) ? math::pow(x[0], x[1]) : math::integer_power(x[0], x[1]);
    default: fail<DeviceError>("code generation has no elementwise lowering for {}", ir::info_of(op).name);
  }
}

}  // namespace

Value emit_op(OpCode op, DType input_dtype, DType result_dtype, std::span<const Value> inputs) {
  if (op == OpCode::cast) return cast(inputs[0], input_dtype, result_dtype);
  if (const Value exact = emit_exact(op, inputs)) return exact;
  return round_to(emit_inexact(op, inputs), result_dtype);
}

Value from_memory(Value stored, DType dtype) {
  if (dtype == DType::f16) return f16_to_f32(stored);
  return dtype == DType::bf16 ? bit_cast(convert(stored, DType::u32) << 16, DType::f32) : stored;
}

Value to_memory(Value value, DType dtype) {
  if (dtype == DType::f16) return f32_to_f16(value);
  return dtype == DType::bf16 ? convert(bits_of(value) >> 16, DType::u16) : value;
}

Value from_word(Value word, DType dtype) {
  if (dtype == DType::boolean) return not_equal(word, 0);
  return from_memory(bit_cast(convert(word, unsigned_like(dtype)), memory_dtype(dtype)), dtype);
}

}  // namespace frit::codegen
