#pragma once

#include <cstdint>

#include <frit/tensor.h>

// Images are `[batch, channels, ..]`, with one to three spatial axes. A list of sizes has an entry for each
// spatial axis, or one entry for them all.

namespace frit {

struct ConvolutionOptions {
  Dims stride = {1};
  Dims padding = {0};  ///< Zeros on both sides.
  Dims dilation = {1};
  std::int64_t groups = 1;     ///< Each run of output channels sees only its own run of input channels.
  bool channels_last = false;  ///< The result keeps its shape, but its strides put axis 1 innermost.
};

/// Cross-correlation with a weight of `[outputs, channels / groups, kernel..]`. The bias may be undefined.
FRIT_API Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                            const ConvolutionOptions& options = {});

/// The transpose of `convolution`, with a weight of `[channels, outputs / groups, kernel..]`. Several image
/// sizes convolve to the size of `x`; the result has the least of them, plus `output_padding`.
FRIT_API Tensor transposed_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                       const ConvolutionOptions& options = {},
                                       const Dims& output_padding = {0});

/// The gradients of `convolution`, from the gradient of its result. That of the bias is a plain `sum`.
FRIT_API Tensor convolution_backward_input(const Tensor& gradient, const Tensor& weight,
                                           const Dims& input_shape, const ConvolutionOptions& options = {});
FRIT_API Tensor convolution_backward_weight(const Tensor& gradient, const Tensor& x, const Dims& weight_shape,
                                            const ConvolutionOptions& options = {});

struct PoolOptions {
  Dims stride;                ///< The kernel's size by default.
  Dims padding = {0};         ///< On both sides; at most half of the kernel's size.
  Dims dilation = {1};        ///< For max pooling only.
  bool ceil_mode = false;     ///< Keep a last window that hangs over the end.
  bool count_padding = true;  ///< Whether an average counts padding as zeros, or leaves it out.
};

FRIT_API Tensor max_pool(const Tensor& x, const Dims& kernel, const PoolOptions& options = {});
FRIT_API Tensor average_pool(const Tensor& x, const Dims& kernel, const PoolOptions& options = {});

/// Where each window's first maximum or NaN lies, as an i64 row-major position among the spatial axes.
FRIT_API Tensor max_pool_indices(const Tensor& x, const Dims& kernel, const PoolOptions& options = {});

/// The gradient of the input, from the gradient of the result.
FRIT_API Tensor max_pool_backward(const Tensor& gradient, const Tensor& x, const Dims& kernel,
                                  const PoolOptions& options = {});
FRIT_API Tensor average_pool_backward(const Tensor& gradient, const Dims& input_shape, const Dims& kernel,
                                      const PoolOptions& options = {});

enum class Interpolation : std::uint8_t {
  nearest,  ///< Output `i` copies input `floor(i * inputs / outputs)`.
  linear,
  cubic,  ///< Cubic convolution over four samples, with a = -0.75.
};

/// Resizes the spatial axes. `linear` and `cubic` line up the outer edges of the first and last elements, or
/// with `align_corners` their centres.
FRIT_API Tensor interpolate(const Tensor& x, const Dims& sizes, Interpolation mode = Interpolation::nearest,
                            bool align_corners = false);

}  // namespace frit
