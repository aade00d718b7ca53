#pragma once

#include "devices/codegen/math/wide.h"
#include "devices/codegen/value.h"

// Transcendental functions of f32 and f64, with C's special cases. docs/numerics.md bounds their errors.

namespace frit::codegen::math {

// exponential.cpp
Value exp(Value x);
/// The same to just over half an ULP, of an argument that is known more closely than a float could say.
Value exp(Wide x);
/// As `ir::Step::weight` says.
Value weight(Value x);
Value expm1(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value erf(Value x);

// logarithm.cpp
Value log(Value x);
Value log1p(Value x);
Value log2(Value x);
Value log10(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
Value pow(Value x, Value y);

// trigonometric.cpp
Value sin(Value x);
Value cos(Value x);
Value tan(Value x);

// inverse_trigonometric.cpp
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

}  // namespace frit::codegen::math
