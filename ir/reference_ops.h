#pragma once

#include <array>

#include <frit/operation_ir.h>

#include "ir/bits.h"

namespace frit::ir {

/// The meaning of an elementwise op, on one element of each input. `dtype` is the inputs' (for `where`, that
/// of the last two). Transcendentals are computed in long double and then rounded.
Word apply_op(OpCode op, DType dtype, DType result_dtype, const std::array<Word, 3>& inputs);

}  // namespace frit::ir
