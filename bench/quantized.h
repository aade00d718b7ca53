#pragma once

#include <string_view>
#include <vector>

#include "bench/measure.h"

namespace frit::bench {

/// A product of one matrix with one vector, for one way of storing the matrix.
struct MatrixVectorProduct {
  std::string_view name;
  Program program;
  /// In f64, from the stored weights: it judges the kernel, and not the quantization.
  Tensors exact;
};

/// f32, int8 with a scale for each row, and int4 with a scale for each 128 elements. The matrix is 4096 x
/// 4096 unless `small`.
std::vector<MatrixVectorProduct> matrix_vector_products(Device device, bool small);

}  // namespace frit::bench
