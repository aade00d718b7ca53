#pragma once

#include <span>

#include <frit/operation_ir.h>

#include "devices/codegen/value.h"

// The lowering of elementwise ops, shared by every device. A result does not depend on the number of lanes.

namespace frit::codegen {

/// `op` on inputs that hold values of `input_dtype` (for `where`, the last two do), as a value of
/// `result_dtype`. Inputs are scalars or vectors of one width, in any mix.
Value emit_op(OpCode op, DType input_dtype, DType result_dtype, std::span<const Value> inputs);

/// The dtype that loads and stores of `dtype` move: u16 for f16 and bf16, else `dtype` itself.
constexpr DType memory_dtype(DType dtype) { return is_half(dtype) ? DType::u16 : dtype; }

/// Between what is loaded or stored and the value in a register. Both are exact.
Value from_memory(Value stored, DType dtype);
Value to_memory(Value value, DType dtype);

/// The value of a scalar argument, from its u64 word.
Value from_word(Value word, DType dtype);

}  // namespace frit::codegen
