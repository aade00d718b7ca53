#pragma once

#include "lowering.h"

namespace torch_frit::ops {

bool has_channels_last(const Tensor& image);

/// For two layouts of one shape: whether their strides agree on every axis that has more than one element.
bool have_same_steps(const Layout& a, const Layout& b);

/// The dense layout that torch's CPU kernels give a result of that shape, from the arguments of their call.
Layout expected_layout(Strides rule, const Dims& shape, const Values& arguments);

}  // namespace torch_frit::ops
