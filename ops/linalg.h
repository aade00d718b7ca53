#pragma once

#include <string_view>

#include <frit/tensor.h>

namespace frit::ops {

/// Throws unless `matmul` takes `a` and a tensor of that dtype and shape.
void require_multipliable(std::string_view name, const Tensor& a, DType dtype, const Dims& shape);

/// Throws unless `linear` takes `x`, a weight of that dtype and shape, and `bias`.
void require_linear(const Tensor& x, DType dtype, const Dims& shape, const Tensor& bias);

}  // namespace frit::ops
