#include <algorithm>
#include <span>

#include <frit/convolution.h>
#include <frit/views.h>

#include "ops/correlation.h"
#include "ops/primitives.h"

namespace frit {
namespace {

using ops::Correlation;
using ops::leading_axes;

Correlation correlation_for(std::string_view name, const Dims& image_shape, const Dims& weight_shape,
                            const ConvolutionOptions& options) {
  const int rank = ops::spatial_rank(name, image_shape);
  if (weight_shape.size() != image_shape.size()) {
    fail("{}: the weight {} and the image {} differ in rank", name, to_string(weight_shape),
         to_string(image_shape));
  }
  if (options.groups < 1 || weight_shape[0] % options.groups != 0) {
    fail("{}: the first axis of the weight {} does not divide into {} groups", name, to_string(weight_shape),
         options.groups);
  }
  const Dims kernel(std::span(weight_shape.begin() + leading_axes, weight_shape.end()));
  return {{name, rank, kernel, options.stride, options.padding, options.dilation},
          options.groups,
          options.channels_last};
}

void require_channels(std::string_view name, const Dims& image_shape, const Dims& weight_shape,
                      std::int64_t channels) {
  if (image_shape[1] != channels) {
    fail("{}: the image {} has {} channels, but the weight {} takes {}", name, to_string(image_shape),
         image_shape[1], to_string(weight_shape), channels);
  }
}

/// A forward convolution whose shapes fit together.
struct Forward {
  Forward(std::string_view name, const Dims& image_shape, const Dims& weight_shape,
          const ConvolutionOptions& options)
      : correlation(correlation_for(name, image_shape, weight_shape, options)),
        output_shape(correlation.window.output_shape(name, image_shape)) {
    require_channels(name, image_shape, weight_shape, weight_shape[1] * options.groups);
    output_shape[1] = weight_shape[0];
  }

  Correlation correlation;
  Dims output_shape;
};

/// One face of a correlation, plus a bias for each channel, rounded once.
Tensor evaluate(std::string_view name, const Correlation& correlation, decltype(&Correlation::output) face,
                const Tensor& a, const Tensor& b, const Dims& shape, const Tensor& bias = {}) {
  ops::require_shape(name, "bias", bias, {shape[1]});
  const DType dtype = promote(a.dtype(), b.dtype());
  const DType working = ir::compute_dtype(dtype);
  // The values are the same either way. A CPU would widen halves in each window, and tensor cores want them
  // so.
  const DType factors = is_half(dtype) && a.device().type != DeviceType::cpu ? dtype : working;
  Tensor result = (correlation.*face)(*ops::Converted(a, factors), *ops::Converted(b, factors), shape);
  if (!bias.defined() && dtype == working) return result;
  Dims channel_shape = Dims::filled(shape.size(), 1);
  channel_shape[1] = shape[1];
  result = bias.defined() ? ops::rounded(result + reshape(bias, channel_shape), promote(dtype, bias.dtype()))
                          : cast(result, dtype);
  if (!correlation.channels_last) return result;
  Tensor laid_out = correlation.empty_result(shape, result.dtype(), result.device());
  assign(laid_out, result);
  return laid_out;
}

void require_both_defined(std::string_view name, const Tensor& a, const Tensor& b) {
  ops::require_defined(name, a);
  ops::require_defined(name, b);
}

}  // namespace

Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const ConvolutionOptions& options) {
  constexpr std::string_view name = "convolution";
  require_both_defined(name, x, weight);
  const Forward forward(name, x.shape(), weight.shape(), options);
  return evaluate(name, forward.correlation, &Correlation::output, x, weight, forward.output_shape, bias);
}

Tensor transposed_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const ConvolutionOptions& options, const Dims& output_padding) {
  constexpr std::string_view name = "transposed_convolution";
  require_both_defined(name, x, weight);
  const Correlation correlation = correlation_for(name, x.shape(), weight.shape(), options);
  require_channels(name, x.shape(), weight.shape(), weight.shape()[0]);
  const ops::SlidingWindow& window = correlation.window;
  const Dims extra = ops::per_spatial_axis(name, "output padding", output_padding, window.rank(), 0);
  Dims shape = {x.shape()[0], weight.shape()[1] * options.groups};
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (extra[axis] >= std::max(window.stride[axis], window.dilation[axis])) {
      fail("{}: the output padding {} must be less than the stride or the dilation", name,
           to_string(output_padding));
    }
    const std::int64_t windows = x.shape()[leading_axes + axis];
    shape.push_back(((windows - 1) * window.stride[axis]) + window.extent(axis) - (2 * window.padding[axis]) +
                    extra[axis]);
    if (windows < 1 || shape.back() < 1) {
      fail("{}: nothing is left of axis {} of {} with a padding of {}", name, leading_axes + axis,
           to_string(x), window.padding[axis]);
    }
  }
  return evaluate(name, correlation, &Correlation::image, x, weight, shape, bias);
}

Tensor convolution_backward_input(const Tensor& gradient, const Tensor& weight, const Dims& input_shape,
                                  const ConvolutionOptions& options) {
  constexpr std::string_view name = "convolution_backward_input";
  require_both_defined(name, gradient, weight);
  const Forward forward(name, input_shape, weight.shape(), options);
  ops::require_shape(name, "gradient", gradient, forward.output_shape);
  return evaluate(name, forward.correlation, &Correlation::image, gradient, weight, input_shape);
}

Tensor convolution_backward_weight(const Tensor& gradient, const Tensor& x, const Dims& weight_shape,
                                   const ConvolutionOptions& options) {
  constexpr std::string_view name = "convolution_backward_weight";
  require_both_defined(name, gradient, x);
  const Forward forward(name, x.shape(), weight_shape, options);
  ops::require_shape(name, "gradient", gradient, forward.output_shape);
  return evaluate(name, forward.correlation, &Correlation::weight, x, gradient, weight_shape);
}

}  // namespace frit
