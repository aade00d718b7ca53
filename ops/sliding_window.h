#pragma once

#include <cstdint>
#include <string_view>

#include <frit/scalar.h>
#include <frit/tensor.h>

// The geometry that convolution and pooling share. Along each spatial axis, tap k of window o reads image
// position `o * stride + k * dilation - padding`.

namespace frit::ops {

/// Batch and channels.
inline constexpr int leading_axes = 2;

/// Throws unless the shape has a batch, channels, and one to three spatial axes. Returns how many.
int spatial_rank(std::string_view name, const Dims& image_shape);

/// A list that has one entry, or one for each spatial axis, with one for each. None may be below `least`.
Dims per_spatial_axis(std::string_view name, std::string_view role, const Dims& given, int rank,
                      std::int64_t least);

/// `pad`, without the copy if there is nothing to add.
Tensor with_margins(const Tensor& image, const Dims& before, const Dims& after, Scalar fill);

struct SlidingWindow {
  SlidingWindow(std::string_view name, int rank, const Dims& kernel_sizes, const Dims& strides,
                const Dims& paddings, const Dims& dilations);

  int rank() const { return kernel.size(); }

  /// How far a window reaches, from its first tap to its last.
  std::int64_t extent(int axis) const { return ((kernel[axis] - 1) * dilation[axis]) + 1; }

  /// `image_shape`, with the number of windows along each spatial axis.
  Dims output_shape(std::string_view name, const Dims& image_shape, bool ceil_mode = false) const;

  /// The image, with enough `fill` around it that window 0 starts at position 0 and the last one fits.
  Tensor padded(const Tensor& image, const Dims& output_shape, Scalar fill) const;

  Dims kernel;
  Dims stride;
  Dims padding;
  Dims dilation;
};

}  // namespace frit::ops
