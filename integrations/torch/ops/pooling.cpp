#include <algorithm>

#include <frit/convolution.h>

#include "support.h"
#include "tables.h"
#include "taps.h"

// `rank` counts the spatial axes.

namespace torch_frit::ops {
namespace {

template <int rank>
Tensor with_batch(const Tensor& x) {
  return first_spatial_axis(x.shape(), rank) == 1 ? unsqueeze(x, 0) : x;
}

Tensor ranked_like(const Tensor& result, const Tensor& x) {
  return result.rank() > x.rank() ? squeeze(result, 0) : result;
}

template <int rank>
Tensors greatest(const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                 const Dims& dilation, bool ceil_mode) {
  const PoolOptions options = {stride, padding, dilation, ceil_mode};
  const Tensor images = with_batch<rank>(x);
  return {ranked_like(max_pool(images, kernel, options), x),
          ranked_like(max_pool_indices(images, kernel, options), x)};
}

/// Images of that shape, which are zero but for the values that `indices` places in each plane.
template <int rank>
Tensor placed(const Tensor& values, const Index& indices, const Dims& shape, bool accumulates) {
  require(values.shape() == indices.shape() && indices.dtype() == DType::i64, "the indices do not match");
  const int first = first_spatial_axis(shape, rank);
  Tensor result = zeros(shape, values.dtype(), values.device());
  indices.require_within(flatten(result, first).shape(), first);
  (accumulates ? scatter_add : scatter)(flatten(result, first), first, flatten(indices, first),
                                        flatten(values, first));
  return result;
}

template <int rank>
Tensor greatest_backward(const Tensor& gradient, const Tensor& x, const Dims& /*kernel*/,
                         const Dims& /*stride*/, const Dims& /*padding*/, const Dims& /*dilation*/,
                         bool /*ceil_mode*/, const Index& indices) {
  return placed<rank>(gradient, indices, x.shape(), true);
}

template <int rank>
Tensor unpool(const Tensor& x, const Index& indices, const Dims& size) {
  require(size.size() == rank, "the size has the wrong length");
  return placed<rank>(x, indices, joined(part_of(x.shape(), 0, x.rank() - rank), size), false);
}

/// What turns the mean of each window's elements within the image into their sum over `divisor`.
template <int rank>
Tensor divisor_correction(const Tensor& x, const Tensor& means, const Dims& kernel,
                          const PoolOptions& options, std::int64_t divisor) {
  require(divisor != 0, "the divisor is zero");
  const Dims sizes = per_axis(kernel, rank);
  const Dims strides = options.stride.empty() ? sizes : per_axis(options.stride, rank);
  Tensor counts = ones({}, x.dtype(), x.device());
  for (int i = 0; i < rank; ++i) {
    const Tensor starts =
        (positions_along(means, i - rank) * strides[i]) - per_axis(options.padding, rank)[i];
    counts = counts * (minimum(starts + sizes[i], x.size(i - rank)) - maximum(starts, 0));
  }
  return counts / divisor;
}

template <int rank>
Tensor average(const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding, bool ceil_mode,
               bool counts_padding, std::optional<std::int64_t> divisor) {
  const PoolOptions options = {stride, padding, {1}, ceil_mode, counts_padding && !divisor};
  const Tensor means = ranked_like(average_pool(with_batch<rank>(x), kernel, options), x);
  return divisor ? means * divisor_correction<rank>(x, means, kernel, options, *divisor) : means;
}

template <int rank>
Tensor average_backward(const Tensor& gradient, const Tensor& x, const Dims& kernel, const Dims& stride,
                        const Dims& padding, bool ceil_mode, bool counts_padding,
                        std::optional<std::int64_t> divisor) {
  const PoolOptions options = {stride, padding, {1}, ceil_mode, counts_padding && !divisor};
  const Tensor of_means =
      divisor ? gradient * divisor_correction<rank>(x, gradient, kernel, options, *divisor) : gradient;
  return ranked_like(
      average_pool_backward(with_batch<rank>(of_means), with_batch<rank>(x).shape(), kernel, options), x);
}

/// Whether adaptive windows are all alike, and do not overlap.
bool tiles(std::int64_t inputs, std::int64_t outputs) { return outputs > 0 && inputs % outputs == 0; }

template <int rank>
Tensor adaptive_average(const Tensor& x, const Dims& size) {
  require(size.size() == rank, "the size has the wrong length");
  const int first = first_spatial_axis(x.shape(), rank);
  Tensor result = x;
  for (int axis = first; axis < x.rank(); ++axis) {
    const std::int64_t outputs = size[axis - first];
    if (outputs == x.size(axis)) continue;
    result = tiles(x.size(axis), outputs)
                 ? mean(unfold(result, axis, x.size(axis) / outputs, x.size(axis) / outputs), -1)
                 : Taps::adaptive(x.size(axis), outputs, x.dtype(), x.device()).apply(result, axis);
  }
  return result;
}

template <int rank>
Tensor adaptive_average_backward(const Tensor& gradient, const Tensor& x) {
  require(gradient.rank() == x.rank(), "the ranks differ");
  Tensor result = gradient;
  const int first = first_spatial_axis(x.shape(), rank);
  for (int axis = x.rank() - 1; axis >= first; --axis) {
    const std::int64_t outputs = gradient.size(axis);
    if (outputs == x.size(axis)) continue;
    result =
        tiles(x.size(axis), outputs)
            ? repeat_interleave(result / (x.size(axis) / outputs), axis, x.size(axis) / outputs)
            : Taps::adaptive(x.size(axis), outputs, x.dtype(), x.device()).apply_transposed(result, axis);
  }
  return result;
}

template <int rank>
Tensors adaptive_greatest(const Tensor& x, const Dims& size) {
  require(size.size() == rank && is_float(x.dtype()), "it needs floats, and a size for each dimension");
  const int first = first_spatial_axis(x.shape(), rank);
  // The last axis goes first, so that the first in the plane wins a tie.
  Tensor values = x;
  Tensor indices;
  std::int64_t stride = 1;
  for (int axis = x.rank() - 1; axis >= first; stride *= x.size(axis--)) {
    const Taps taps = Taps::adaptive(x.size(axis), size[axis - first], DType::f32, x.device());
    const auto [peaks, positions] = taps.greatest(values, axis);
    indices = indices.defined() ? gather(indices, axis, positions) + (positions * stride) : positions;
    values = peaks;
  }
  return {values, indices};
}

template <int rank>
Tensor adaptive_greatest_backward(const Tensor& gradient, const Tensor& x, const Index& indices) {
  return placed<rank>(gradient, indices, x.shape(), true);
}

}  // namespace

Table pooling_ops() {
  constexpr Strides image = Strides::channels_last_if_given;
  return {
      {"max_pool2d_with_indices", greatest<2>, image},
      {"max_pool3d_with_indices", greatest<3>, image},
      on_floats("max_pool2d_with_indices_backward", greatest_backward<2>, image),
      on_floats("max_pool3d_with_indices_backward", greatest_backward<3>, image),
      on_floats("max_unpool2d", unpool<2>, image),
      on_floats("max_unpool3d", unpool<3>),
      on_floats("avg_pool2d", average<2>, image),
      on_floats("avg_pool3d", average<3>),
      on_floats("avg_pool2d_backward", average_backward<2>, image),
      on_floats("avg_pool3d_backward", average_backward<3>),
      on_floats("_adaptive_avg_pool2d", adaptive_average<2>, image),
      on_floats("_adaptive_avg_pool3d", adaptive_average<3>),
      on_floats("_adaptive_avg_pool2d_backward", adaptive_average_backward<2>, image),
      on_floats("_adaptive_avg_pool3d_backward", adaptive_average_backward<3>),
      {"adaptive_max_pool2d", adaptive_greatest<2>, image},
      {"adaptive_max_pool3d", adaptive_greatest<3>},
      on_floats("adaptive_max_pool2d_backward", adaptive_greatest_backward<2>, image),
      on_floats("adaptive_max_pool3d_backward", adaptive_greatest_backward<3>),
  };
}

}  // namespace torch_frit::ops
