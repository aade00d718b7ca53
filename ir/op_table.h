#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <frit/dtype.h>
#include <frit/operation_ir.h>

// One row for each primitive op. Validation, the planner, the printers and the tests all read it.

namespace frit::ir {

enum class OpKind : std::uint8_t {
  elementwise,
  iota,
  reduce,
  contract,
  scan,
  gather,
  scatter,
  sort,
  segments,
  offset
};

/// How an op's dtypes relate.
enum class Typing : std::uint8_t {
  uniform,    ///< The inputs and the result share a dtype.
  predicate,  ///< The inputs share a dtype, and the result is boolean.
  select,     ///< A boolean, then as `uniform`.
  convert,    ///< Any dtype to any other.
  indexed,    ///< The second input holds integers; the first has the result's dtype.
  positions,  ///< The result is i64.
};

/// A set of dtypes.
struct DTypes {
  std::uint16_t mask;
  std::string_view description;

  constexpr bool contains(DType dtype) const { return ((mask >> static_cast<int>(dtype)) & 1) != 0; }
};

inline constexpr DTypes any_dtype = {0x1fff, "any dtype"};
inline constexpr DTypes numbers = {0x1ffe, "an integer or floating-point dtype"};
inline constexpr DTypes floats = {0x1e00, "a floating-point dtype"};
inline constexpr DTypes integers = {0x01fe, "an integer dtype"};
inline constexpr DTypes bit_patterns = {0x01ff, "an integer or boolean dtype"};
inline constexpr DTypes only_u64 = {1 << static_cast<int>(DType::u64), "u64"};
inline constexpr DTypes sort_keys = {(1 << static_cast<int>(DType::u32)) | only_u64.mask, "u32 or u64"};
inline constexpr DTypes only_i64 = {1 << static_cast<int>(DType::i64), "i64"};

struct OpInfo {
  OpCode code;
  std::string_view name;
  int arity;
  DTypes dtypes;  ///< Of the inputs that carry the op's values.
  int cost = 1;   ///< Per element, in simple instructions.
  Typing typing = Typing::uniform;
  OpKind kind = OpKind::elementwise;
  OpCode combiner = OpCode::cast;  ///< The elementwise op that it folds with, if it does.

  /// Whether its combiner rounds.
  constexpr bool accumulates() const { return combiner == OpCode::add || combiner == OpCode::multiply; }
  constexpr bool is_transcendental() const { return dtypes.mask == floats.mask && cost >= 12; }
};

inline constexpr auto op_table = [] {
  using enum OpCode;
  using enum Typing;
  return std::to_array<OpInfo>({
      {cast, "cast", 1, any_dtype, 1, convert},
      {negate, "negate", 1, numbers},
      {abs, "abs", 1, numbers},
      {sign, "sign", 1, numbers, 3},
      {floor, "floor", 1, floats},
      {ceil, "ceil", 1, floats},
      {trunc, "trunc", 1, floats},
      {round, "round", 1, floats},
      {sqrt, "sqrt", 1, floats, 8},
      {exp, "exp", 1, floats, 16},
      {expm1, "expm1", 1, floats, 20},
      {log, "log", 1, floats, 24},
      {log1p, "log1p", 1, floats, 32},
      {erf, "erf", 1, floats, 32},
      {sin, "sin", 1, floats, 40},
      {cos, "cos", 1, floats, 40},
      {tan, "tan", 1, floats, 48},
      {asin, "asin", 1, floats, 32},
      {acos, "acos", 1, floats, 32},
      {atan, "atan", 1, floats, 32},
      {sinh, "sinh", 1, floats, 36},
      {cosh, "cosh", 1, floats, 28},
      {tanh, "tanh", 1, floats, 24},
      {asinh, "asinh", 1, floats, 56},
      {acosh, "acosh", 1, floats, 56},
      {atanh, "atanh", 1, floats, 48},
      {bit_not, "bit_not", 1, bit_patterns},
      {add, "add", 2, numbers},
      {subtract, "subtract", 2, numbers},
      {multiply, "multiply", 2, numbers},
      {divide, "divide", 2, numbers, 6},
      {fmod, "fmod", 2, numbers, 40},
      {power, "power", 2, numbers, 80},
      {atan2, "atan2", 2, floats, 48},
      {minimum, "minimum", 2, any_dtype, 2},
      {maximum, "maximum", 2, any_dtype, 2},
      {bit_and, "bit_and", 2, bit_patterns},
      {bit_or, "bit_or", 2, bit_patterns},
      {bit_xor, "bit_xor", 2, bit_patterns},
      {shift_left, "shift_left", 2, integers},
      {shift_right, "shift_right", 2, integers},
      {equal, "equal", 2, any_dtype, 1, predicate},
      {not_equal, "not_equal", 2, any_dtype, 1, predicate},
      {less, "less", 2, any_dtype, 1, predicate},
      {less_equal, "less_equal", 2, any_dtype, 1, predicate},
      {where, "where", 3, any_dtype, 1, select},
      {philox, "philox", 3, only_u64, 100},
      {iota, "iota", 0, only_i64, 1, uniform, OpKind::iota},
      {reduce_sum, "reduce_sum", 1, numbers, 1, uniform, OpKind::reduce, add},
      {reduce_product, "reduce_product", 1, numbers, 1, uniform, OpKind::reduce, multiply},
      {reduce_min, "reduce_min", 1, any_dtype, 2, uniform, OpKind::reduce, minimum},
      {reduce_max, "reduce_max", 1, any_dtype, 2, uniform, OpKind::reduce, maximum},
      {contract, "contract", 2, numbers, 2, uniform, OpKind::contract, add},
      {scan_sum, "scan_sum", 1, numbers, 1, uniform, OpKind::scan, add},
      {scan_product, "scan_product", 1, numbers, 1, uniform, OpKind::scan, multiply},
      {scan_min, "scan_min", 1, any_dtype, 2, uniform, OpKind::scan, minimum},
      {scan_max, "scan_max", 1, any_dtype, 2, uniform, OpKind::scan, maximum},
      {gather, "gather", 2, any_dtype, 4, indexed, OpKind::gather},
      {scatter, "scatter", 2, any_dtype, 4, indexed, OpKind::scatter},
      {scatter_add, "scatter_add", 2, numbers, 6, indexed, OpKind::scatter, add},
      {scatter_product, "scatter_product", 2, numbers, 6, indexed, OpKind::scatter, multiply},
      {scatter_min, "scatter_min", 2, any_dtype, 7, indexed, OpKind::scatter, minimum},
      {scatter_max, "scatter_max", 2, any_dtype, 7, indexed, OpKind::scatter, maximum},
      {argsort, "argsort", 1, sort_keys, 64, positions, OpKind::sort},
      {segment_sum, "segment_sum", 2, numbers, 1, indexed, OpKind::segments, add},
      {segment_product, "segment_product", 2, numbers, 1, indexed, OpKind::segments, multiply},
      {segment_min, "segment_min", 2, any_dtype, 2, indexed, OpKind::segments, minimum},
      {segment_max, "segment_max", 2, any_dtype, 2, indexed, OpKind::segments, maximum},
      {index_offset, "index_offset", 3, only_i64, 3, uniform, OpKind::offset},
      {log2, "log2", 1, floats, 28},
      {log10, "log10", 1, floats, 28},
  });
}();

constexpr const OpInfo& info_of(OpCode code) { return op_table[static_cast<std::size_t>(code)]; }

static_assert(
    [] {
      for (std::size_t row = 0; row < op_table.size(); ++row) {
        if (static_cast<std::size_t>(op_table[row].code) != row) return false;
      }
      return true;
    }(),
    "the rows must follow the order of OpCode");

/// The reduction that folds as that op does.
constexpr OpCode reduction_like(OpCode code) {
  const auto matches = [&](const OpInfo& info) {
    return info.kind == OpKind::reduce && info.combiner == info_of(code).combiner;
  };
  return std::ranges::find_if(op_table, matches)->code;
}

/// The dtype that arithmetic on `dtype` is done in. The result is rounded back after each op.
constexpr DType compute_dtype(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

}  // namespace frit::ir
