#pragma once

#include "devices/codegen/value.h"

// The primitives of value.h, for machines that lack the instruction.

namespace frit::codegen::emulated {

/// Misses the nearest float by one place in near ties, and when the low half of an f64 product underflows.
Value fma(Value a, Value b, Value c);

// These give the same bits as the instructions.
Value floor(Value a);
Value ceil(Value a);
Value trunc(Value a);
Value round_to_even(Value a);
Value ldexp(Value a, Value exponent);
Value f16_to_f32(Value bits);
Value f32_to_f16(Value a);

}  // namespace frit::codegen::emulated
