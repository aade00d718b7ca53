#include <algorithm>
#include <cmath>

#include "support.h"
#include "tables.h"
#include "taps.h"

// Resizing images, one axis at a time. Unlike `frit::interpolate`, torch's ops take a scale that need not be
// the ratio of the sizes, and round positions in the image's own precision.

namespace torch_frit::ops {
namespace {

enum class Filter : std::uint8_t { nearest, nearest_exact, linear, cubic, smooth_linear, smooth_cubic };

constexpr bool has_corners(Filter filter) { return filter > Filter::nearest_exact; }

Tensor cubic_weight(const Tensor& distance, double a) {
  return where(distance < 1, ((((a + 2) * distance) - (a + 3)) * square(distance)) + 1,
               where(distance < 2, a * (distance - 1) * square(distance - 2), 0));
}

/// Positions are rounded step by step as on torch's CPU, so that the same inputs are picked.
class Axis {
 public:
  /// `step` is from one output to the next, among the inputs. It gets the image's dtype.
  Axis(Filter filter, std::int64_t inputs, std::int64_t outputs, double step, bool aligns_corners,
       const Tensor& image)
      : filter_(filter),
        inputs_(inputs),
        step_(step),
        aligns_corners_(aligns_corners),
        outputs_(unsqueeze(cast(arange(outputs, DType::i64, image.device()), image.dtype()), 0)) {}

  Taps taps() const {
    const Tensor middle = (outputs_ + 0.5) * step_;
    if (filter_ == Filter::nearest) return {inputs_, within(outputs_ * step_)};
    if (filter_ == Filter::nearest_exact) return {inputs_, within(middle)};
    if (filter_ >= Filter::smooth_linear) return smoothed(middle);
    if (filter_ == Filter::linear && inputs_ == outputs_.size(1)) return {inputs_, within(outputs_)};
    const Tensor position = aligns_corners_ ? outputs_ * step_ : middle - 0.5;
    const Tensor before = floor(position);
    const Tensor steps = filter_ == Filter::linear ? tap_numbers(2) : tap_numbers(4) - 1;
    const Tensor distance = abs(steps - (position - before));
    return {inputs_, within(before + steps),
            filter_ == Filter::linear ? 1 - distance : cubic_weight(distance, -0.75)};
  }

 private:
  Tensor tap_numbers(std::int64_t count) const {
    return along(arange(count, outputs_.dtype(), outputs_.device()), 0, 2);
  }

  Tensor within(const Tensor& position) const { return clamp(cast(position, DType::i64), 0, inputs_ - 1); }

  /// With antialiasing, the filter widens as the image shrinks.
  Taps smoothed(const Tensor& middle) const {
    const double width = std::max<double>(step_, 1);
    const double reach = filter_ == Filter::smooth_linear ? width : 2 * width;
    const double last_middle = (static_cast<double>(outputs_.size(1)) - 0.5) * step_;
    require(last_middle + 0.5 < static_cast<double>(inputs_) + width, "the scale leads outside the image");
    const Tensor last = minimum(floor(middle + (reach + 0.5)), inputs_) - 1;
    const std::int64_t count = std::min(static_cast<std::int64_t>(std::ceil(2 * reach)) + 1, inputs_);
    const Tensor first = clamp(floor(middle - (reach - 0.5)), 0, inputs_ - 1);
    const Tensor positions = minimum(first, inputs_ - count) + tap_numbers(count);
    const Tensor distance = abs(positions + 0.5 - middle) / width;
    const Tensor heights =
        filter_ == Filter::smooth_linear ? maximum(1 - distance, 0) : cubic_weight(distance, -0.5);
    const Tensor weights = where((positions >= first) & (positions <= last), heights, 0);
    return {inputs_, within(positions), weights / sum(weights, 0, true), true};
  }

  Filter filter_;
  std::int64_t inputs_;
  double step_;
  bool aligns_corners_;
  Tensor outputs_;  ///< Their numbers, in a row.
};

template <class Real>
double step_between(std::int64_t inputs, std::int64_t outputs, bool aligns_corners,
                    std::optional<double> scale) {
  if (aligns_corners) return outputs > 1 ? static_cast<Real>(inputs - 1) / static_cast<Real>(outputs - 1) : 0;
  return scale.value_or(0) > 0 ? static_cast<Real>(1 / *scale)
                               : static_cast<Real>(inputs) / static_cast<Real>(outputs);
}

/// The taps of spatial axis `i`. A call ends with `align_corners`, if it has that, and a scale for each axis.
Taps taps_for(Filter filter, const Call& call, std::size_t first_option, int i, std::int64_t inputs,
              std::int64_t outputs, const Tensor& image) {
  require(inputs > 0 && outputs > 0, "a spatial dimension is empty");
  const bool aligns = has_corners(filter) && call.number_at<bool>(first_option).value();
  const auto scale = call.number_at<double>(first_option + (has_corners(filter) ? 1 : 0) + i);
  const auto step = image.dtype() == DType::f64 ? step_between<double> : step_between<float>;
  return Axis(filter, inputs, outputs, step(inputs, outputs, aligns, scale), aligns, image).taps();
}

/// The spatial axes in the order in which they are resized. The last is the slowest to gather or scatter
/// along, so it has its turn when there are the fewest rows.
Dims turns(const Dims& from, const Dims& to) {
  Dims order = axis_range(0, from.size());
  if (product_of(from) < product_of(to)) std::ranges::reverse(order);
  return order;
}

template <Filter filter>
Tensor resize(const Tensor& x, const Dims& size, const Call& call) {
  require(first_spatial_axis(x.shape(), size.size()) == 2, "it needs a batch");
  Tensor result = x;
  for (const std::int64_t turn : turns(part_of(x.shape(), 2, x.rank()), size)) {
    const auto i = static_cast<int>(turn);
    result = taps_for(filter, call, 2, i, x.size(2 + i), size[i], x).apply(result, 2 + i);
  }
  return result;
}

template <Filter filter>
Tensor resize_backward(const Tensor& gradient, const Dims& size, const Dims& input_shape, const Call& call) {
  require(
      input_shape.size() == size.size() + 2 && gradient.shape() == joined(part_of(input_shape, 0, 2), size),
      "the gradient has the wrong shape");
  Tensor result = gradient;
  for (const std::int64_t turn : turns(size, part_of(input_shape, 2, input_shape.size()))) {
    const auto i = static_cast<int>(turn);
    result =
        taps_for(filter, call, 3, i, input_shape[2 + i], size[i], gradient).apply_transposed(result, 2 + i);
  }
  return result;
}

}  // namespace

Table resampling_ops() {
  using enum Filter;
  constexpr Strides image = Strides::channels_last_if_given;
  return {
      on_floats("upsample_nearest1d upsample_nearest2d upsample_nearest3d", resize<nearest>, image),
      on_floats("upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward",
                resize_backward<nearest>, image),
      on_floats("_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
                resize<nearest_exact>, image),
      on_floats("_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward "
                "_upsample_nearest_exact3d_backward",
                resize_backward<nearest_exact>, image),
      on_floats("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", resize<linear>, image),
      on_floats("upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward",
                resize_backward<linear>, image),
      on_floats("upsample_bicubic2d", resize<cubic>, image),
      on_floats("upsample_bicubic2d_backward", resize_backward<cubic>, image),
      on_floats("_upsample_bilinear2d_aa", resize<smooth_linear>, image),
      on_floats("_upsample_bilinear2d_aa_backward", resize_backward<smooth_linear>, image),
      on_floats("_upsample_bicubic2d_aa", resize<smooth_cubic>, image),
      on_floats("_upsample_bicubic2d_aa_backward", resize_backward<smooth_cubic>, image),
  };
}

}  // namespace torch_frit::ops
