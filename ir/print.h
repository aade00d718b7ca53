#pragma once

#include <string>
#include <string_view>

#include <frit/dtype.h>
#include <frit/layout.h>

#include "ir/kernel.h"

namespace frit::ir {

struct Window;

using frit::name_of;
using frit::to_string;

/// Formats as `f32[4,3]`.
std::string type_text(DType dtype, const Dims& shape);

std::string element_text(Word bits, DType dtype);

std::string_view name_of(Form form);

/// One op, as `t2: f32[4,3] = add(t0: f32[4,3], 0.5)`.
std::string op_text(const Window& window, int op);

/// An instruction a line. Kernels that differ print differently.
std::string to_string(const Kernel& kernel);

}  // namespace frit::ir
