#pragma once

#include "lowering.h"

namespace torch_frit::ops {

/// The dense layout that torch's CPU kernels give a result of that shape, from the arguments of their call.
Layout expected_layout(Strides rule, const Dims& shape, const Values& arguments);

}  // namespace torch_frit::ops
