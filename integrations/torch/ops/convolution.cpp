#include <frit/convolution.h>

#include "strides.h"
#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
                const Dims& padding, const Dims& dilation, bool is_transposed, const Dims& output_padding,
                std::int64_t groups) {
  require_same_dtype(x, {&weight, &bias});
  const ConvolutionOptions options = {stride, padding, dilation, groups,
                                      has_channels_last(x) || has_channels_last(weight)};
  return is_transposed ? transposed_convolution(x, weight, bias, options, output_padding)
                       : convolution(x, weight, bias, options);
}

Tensors convolve_backward(const Tensor& gradient, const Tensor& x, const Tensor& weight,
                          const std::optional<Dims>& /*bias_shape*/, const Dims& stride, const Dims& padding,
                          const Dims& dilation, bool is_transposed, const Dims& /*output_padding*/,
                          std::int64_t groups, const Dims& wanted) {
  require_same_dtype(x, {&weight, &gradient});
  const ConvolutionOptions options = {stride, padding, dilation, groups,
                                      has_channels_last(x) || has_channels_last(weight)};
  Tensors results(3);
  if (is_transposed) {
    // An output padding of a stride or more leaves room for windows that `x` has no elements for.
    const Tensor windows = convolution(gradient, weight, {}, options);
    if (wanted[0] != 0) results[0] = leading_block(windows, x.shape());
    Dims missing = windows.shape();
    for (int axis = 0; axis < x.rank(); ++axis) missing[axis] -= x.size(axis);
    const Tensor filled = windows.shape() == x.shape() ? x : pad(x, Dims::filled(x.rank(), 0), missing);
    if (wanted[1] != 0) results[1] = convolution_backward_weight(filled, gradient, weight.shape(), options);
  } else {
    if (wanted[0] != 0) results[0] = convolution_backward_input(gradient, weight, x.shape(), options);
    if (wanted[1] != 0) results[1] = convolution_backward_weight(gradient, x, weight.shape(), options);
  }
  if (wanted[2] != 0) results[2] = sum(gradient, joined({0}, axis_range(2, gradient.rank())));
  return results;
}

}  // namespace

Table convolution_ops() {
  return {
      {"convolution _convolution", convolve, Strides::channels_last_if_given},
      {"convolution_backward", convolve_backward, Strides::channels_last_if_given},
  };
}

}  // namespace torch_frit::ops
