#pragma once

#include "devices/codegen/value.h"

// Transcendental functions of f32 and f64, with C's special cases. docs/numerics.md bounds their errors.

namespace frit::codegen::math {

// exponential.cpp
Value exp(Value x);
Value tanh(Value x);

}  // namespace frit::codegen::math
