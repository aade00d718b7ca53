#include <algorithm>

#include <frit/convolution.h>
#include <frit/creation.h>
#include <frit/indexing.h>
#include <frit/views.h>

#include "ir/bits.h"
#include "ops/correlation.h"
#include "ops/primitives.h"

namespace frit {
namespace {

using ops::leading_axes;

/// The windows of a pooling op over images of one shape.
class Pool {
 public:
  Pool(std::string_view name, const Dims& image_shape, const Dims& kernel, const PoolOptions& options)
      : name_(name),
        window_(name, ops::spatial_rank(name, image_shape), kernel,
                options.stride.empty() ? kernel : options.stride, options.padding, options.dilation),
        image_shape_(image_shape),
        output_shape_(window_.output_shape(name, image_shape, options.ceil_mode)),
        options_(options) {
    for (int axis = 0; axis < window_.rank(); ++axis) {
      if (window_.padding[axis] > window_.kernel[axis] / 2) {
        fail("{}: the padding {} is more than half of the kernel {}", name, to_string(options.padding),
             to_string(kernel));
      }
    }
  }

  Tensor greatest(const Tensor& x) const {
    return ops::reduce(OpCode::reduce_max, windows_for_maximum(x), tap_axes(), false);
  }

  Tensor greatest_indices(const Tensor& x) const {
    // Padding has a position after every real one, so it loses ties. A dilated window can hold nothing else.
    const std::int64_t area = plane().element_count();
    const Tensor positions = windows(ops::iota(plane().sizes, ops::position_dtype(area), x.device()), area);
    return ops::first_position_of(OpCode::reduce_max, windows_for_maximum(x), positions, area, tap_axes(),
                                  false);
  }

  Tensor greatest_backward(const Tensor& gradient, const Tensor& x) const {
    require_gradient(gradient);
    const Tensor indices = flatten(greatest_indices(x), leading_axes);
    const Tensor is_real = indices < plane().element_count();
    return ops::widened(gradient, [&](const Tensor& wide) {
      Tensor result = zeros(image_shape_, wide.dtype(), x.device());
      scatter_add(flatten(result, leading_axes), -1, where(is_real, indices, 0),
                  where(is_real, flatten(wide, leading_axes), 0));
      return result;
    });
  }

  Tensor average(const Tensor& x) const {
    require_no_dilation();
    return ops::widened(x, [&](const Tensor& wide) {
      return over_window_size(ops::reduce(OpCode::reduce_sum, windows(wide, 0), tap_axes(), false));
    });
  }

  /// The transpose of a convolution of each channel with a kernel of ones.
  Tensor average_backward(const Tensor& gradient) const {
    require_no_dilation();
    require_gradient(gradient);
    Dims weight_shape = window_.kernel;
    weight_shape.insert(0, 1);
    weight_shape.insert(0, image_shape_[1]);
    const ops::Correlation correlation{window_, std::max<std::int64_t>(image_shape_[1], 1)};
    return ops::widened(gradient, [&](const Tensor& wide) {
      const Tensor weight = ones(weight_shape, wide.dtype(), wide.device());
      return correlation.image(over_window_size(wide), weight, image_shape_);
    });
  }

 private:
  void require_gradient(const Tensor& gradient) const {
    ops::require_defined(name_, gradient);
    ops::require_shape(name_, "gradient", gradient, output_shape_);
  }

  void require_no_dilation() const {
    if (window_.dilation != Dims::filled(window_.rank(), 1)) fail("{}: an average takes no dilation", name_);
  }

  /// One channel of one image.
  Layout plane() const {
    Layout layout{.sizes = image_shape_};
    layout.sizes[0] = layout.sizes[1] = 1;
    return layout;
  }

  /// `[batch, channels, windows.., taps..]`.
  Tensor windows(const Tensor& image, Scalar fill) const {
    Tensor view = window_.padded(image, output_shape_, fill);
    for (int i = 0; i < window_.rank(); ++i) {
      const int axis = leading_axes + i;
      view = unfold(view, axis, window_.extent(i), window_.stride[i]);
      view = slice(slice(view, axis, 0, output_shape_[axis]), -1, 0, to_end, window_.dilation[i]);
    }
    return view;
  }

  Tensor windows_for_maximum(const Tensor& x) const {
    return windows(x, ir::decode(ir::identity_of(OpCode::maximum, x.dtype()), x.dtype()));
  }

  std::uint32_t tap_axes() const {
    return ops::trailing_axes(image_shape_.size() + window_.rank(), window_.rank());
  }

  /// Divides by how many elements count in each window.
  Tensor over_window_size(const Tensor& x) const {
    if (options_.count_padding && !options_.ceil_mode) {
      return x / Layout{.sizes = window_.kernel}.element_count();
    }
    Tensor size = ones({}, x.dtype(), x.device());
    for (int i = 0; i < window_.rank(); ++i) {
      const int axis = leading_axes + i;
      const std::int64_t margin = options_.count_padding ? window_.padding[i] : 0;
      const Tensor numbers = ops::iota_along(axis, output_shape_[axis], x.rank(), DType::i64, x.device());
      const Tensor start = (numbers * window_.stride[i]) - window_.padding[i];
      size =
          size * (minimum(start + window_.kernel[i], image_shape_[axis] + margin) - maximum(start, -margin));
    }
    return x / size;
  }

  std::string_view name_;
  ops::SlidingWindow window_;
  Dims image_shape_;
  Dims output_shape_;
  PoolOptions options_;
};

Pool pool_over(std::string_view name, const Tensor& x, const Dims& kernel, const PoolOptions& options) {
  ops::require_defined(name, x);
  return {name, x.shape(), kernel, options};
}

}  // namespace

Tensor max_pool(const Tensor& x, const Dims& kernel, const PoolOptions& options) {
  return pool_over("max_pool", x, kernel, options).greatest(x);
}

Tensor average_pool(const Tensor& x, const Dims& kernel, const PoolOptions& options) {
  return pool_over("average_pool", x, kernel, options).average(x);
}

Tensor max_pool_indices(const Tensor& x, const Dims& kernel, const PoolOptions& options) {
  return pool_over("max_pool_indices", x, kernel, options).greatest_indices(x);
}

Tensor max_pool_backward(const Tensor& gradient, const Tensor& x, const Dims& kernel,
                         const PoolOptions& options) {
  return pool_over("max_pool_backward", x, kernel, options).greatest_backward(gradient, x);
}

Tensor average_pool_backward(const Tensor& gradient, const Dims& input_shape, const Dims& kernel,
                             const PoolOptions& options) {
  return Pool("average_pool_backward", input_shape, kernel, options).average_backward(gradient);
}

}  // namespace frit
