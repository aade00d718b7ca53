#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lowering.h"

namespace torch_frit::ops {

/// A linear map along one axis, in which each output is a weighted sum of a few inputs. The host works out
/// which, so that rounding picks the same inputs as on torch's CPU.
class Taps {
 public:
  struct Tap {
    std::int64_t position = 0;
    double weight = 1;
  };
  using Row = std::vector<Tap>;

  /// `row_of(output)` must not be empty.
  Taps(std::int64_t inputs, std::int64_t outputs, const std::function<Row(std::int64_t)>& row_of);

  /// The mean of the inputs that an adaptive pool gives each output.
  static Taps adaptive(std::int64_t inputs, std::int64_t outputs);

  Tensor apply(const Tensor& x, int axis) const;
  Tensor apply_transposed(const Tensor& gradient, int axis) const;

  /// `[taps, outputs]`. A short row repeats its last position.
  Tensor positions(Device device) const;

 private:
  /// `slices` has the taps on `axis`, and the outputs on the next.
  Tensor weighted(const Tensor& slices, int axis) const;

  std::int64_t inputs_;
  Dims shape_;
  std::vector<std::int64_t> positions_;
  std::vector<double> weights_;
};

/// The first spatial axis of an image with that many, which has channels and may have a batch.
int first_spatial_axis(const Dims& shape, int spatial_rank);

}  // namespace torch_frit::ops
