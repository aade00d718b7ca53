#pragma once

#include <frit/tensor.h>

namespace frit {

/// `[.., m, k]` by `[.., k, n]`, where the leading axes broadcast. A vector on the left is one row, and on
/// the right one column; that axis is not in the result.
FRIT_API Tensor matmul(const Tensor& a, const Tensor& b);

/// `matmul`, except that a product of f16 or bf16 is given in f32, as it was accumulated. So it can be scaled
/// or added to, and then rounded once.
FRIT_API Tensor unrounded_matmul(const Tensor& a, const Tensor& b);

/// `x @ weight^T + bias`, rounded once, for a weight of `[outputs, inputs]`. The bias may be undefined.
FRIT_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace frit
