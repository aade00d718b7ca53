#pragma once

#include <cstdint>

#include <frit/tensor.h>

#include "ops/sliding_window.h"

namespace frit::ops {

/// The three faces of a convolution: its output, and the gradients of its weight and of its image, each with
/// the given shape. The caller has checked the shapes, and the tensors share a dtype.
struct Correlation {
  Tensor output(const Tensor& image, const Tensor& weight, const Dims& shape) const;
  Tensor weight(const Tensor& image, const Tensor& output, const Dims& shape) const;
  Tensor image(const Tensor& output, const Tensor& weight, const Dims& shape) const;

  /// In the layout that the results have. Those of halves are f32.
  Tensor empty_result(Dims shape, DType dtype, Device device) const;

  SlidingWindow window;
  std::int64_t groups = 1;
  bool channels_last = false;
};

}  // namespace frit::ops
