#pragma once

#include "lowering.h"

namespace torch_frit::ops {

/// The rows and the columns of what `tril` or `triu` keeps of a matrix, in row-major order, as i64.
Tensors lower_triangle(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, Device device);
Tensors upper_triangle(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, Device device);

}  // namespace torch_frit::ops
