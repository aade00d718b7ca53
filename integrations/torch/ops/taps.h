#pragma once

#include <cstdint>
#include <utility>

#include "lowering.h"

namespace torch_frit::ops {

/// A linear map along one axis, in which each output is a weighted sum of a few inputs.
struct Taps {
  /// The mean of the inputs that an adaptive pool gives each output.
  static Taps adaptive(std::int64_t inputs, std::int64_t outputs, DType dtype, Device device);

  Tensor apply(const Tensor& x, int axis) const;
  Tensor apply_transposed(const Tensor& gradient, int axis) const;
  /// For an adaptive pool: the greatest of each output's inputs, and its first position.
  std::pair<Tensor, Tensor> greatest(const Tensor& x, int axis) const;

  std::int64_t inputs;
  Tensor positions;              ///< `[taps, outputs]`.
  Tensor weights;                ///< The same shape, with zeros to fill a short row. If undefined, all are 1.
  bool are_consecutive = false;  ///< Each output's taps are neighbours, and can be read as one run.
};

/// The first spatial axis of an image with that many, which has channels and may have a batch.
int first_spatial_axis(const Dims& shape, int spatial_rank);

}  // namespace torch_frit::ops
