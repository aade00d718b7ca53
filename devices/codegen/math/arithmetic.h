#pragma once

#include "devices/codegen/value.h"

// Exact ops that take more than an instruction. All are defined for every input, as docs/numerics.md says.

namespace frit::codegen::math {

// On any number; the first two on booleans as well.
Value minimum(Value a, Value b);
Value maximum(Value a, Value b);
Value magnitude(Value x);
Value sign(Value x);
Value divide(Value a, Value b);
Value fmod(Value a, Value b);

// On integers.
Value integer_power(Value base, Value exponent);
Value shift_left(Value x, Value count);
Value shift_right(Value x, Value count);

/// The first two words of Philox4x32-10, on u64.
Value philox(Value index, Value counter, Value seed);

}  // namespace frit::codegen::math
