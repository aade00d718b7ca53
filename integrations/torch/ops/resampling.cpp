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

double cubic_weight(double distance, double a) {
  if (distance < 1) return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

template <class Real>
class Axis {
 public:
  Axis(Filter filter, std::int64_t inputs, std::int64_t outputs, bool aligns_corners,
       std::optional<double> scale)
      : filter_(filter), inputs_(inputs), outputs_(outputs), aligns_corners_(aligns_corners) {
    require(outputs > 0, "the output is empty");
    if (aligns_corners) {
      step_ = outputs > 1 ? static_cast<Real>(inputs - 1) / static_cast<Real>(outputs - 1) : 0;
    } else {
      step_ = scale.value_or(0) > 0 ? static_cast<Real>(1 / *scale)
                                    : static_cast<Real>(inputs) / static_cast<Real>(outputs);
    }
  }

  Taps taps() const {
    return {inputs_, outputs_, [this](std::int64_t output) { return row(static_cast<Real>(output)); }};
  }

 private:
  std::int64_t within(Real position) const {
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(std::floor(position)), 0, inputs_ - 1);
  }

  Taps::Row row(Real output) const {
    const Real middle = step_ * (output + Real{0.5});
    if (filter_ == Filter::nearest) return {{within(output * step_)}};
    if (filter_ == Filter::nearest_exact) return {{within(middle)}};
    if (filter_ >= Filter::smooth_linear) return smoothed(middle);
    const Real position = aligns_corners_ ? step_ * output : middle - Real{0.5};
    const Real before = std::floor(position);
    const double past = position - before;
    if (filter_ == Filter::linear) {
      if (inputs_ == outputs_) return {{within(output)}};
      return {{within(before), 1 - past}, {within(before + 1), past}};
    }
    Taps::Row row;
    for (const int step : {-1, 0, 1, 2}) {
      row.push_back({within(before + static_cast<Real>(step)), cubic_weight(std::abs(step - past), -0.75)});
    }
    return row;
  }

  /// With antialiasing, the filter widens as the image shrinks.
  Taps::Row smoothed(Real middle) const {
    const double width = std::max<double>(step_, 1);
    const double reach = filter_ == Filter::smooth_linear ? width : 2 * width;
    const std::int64_t end = std::min<std::int64_t>(std::llround(middle + reach), inputs_);
    Taps::Row row;
    double total = 0;
    for (std::int64_t position = within(static_cast<Real>(middle - reach + 0.5)); position < end;
         ++position) {
      const double distance = std::abs(static_cast<double>(position) + 0.5 - middle) / width;
      row.push_back({position, filter_ == Filter::smooth_linear ? std::max(1 - distance, 0.0)
                                                                : cubic_weight(distance, -0.5)});
      total += row.back().weight;
    }
    require(total != 0, "the scale leads outside the image");
    for (Taps::Tap& tap : row) tap.weight /= total;
    return row;
  }

  Filter filter_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  bool aligns_corners_;
  Real step_;
};

/// The taps of spatial axis `i`. A call ends with `align_corners`, if it has that, and a scale for each axis.
Taps taps_for(Filter filter, const Call& call, std::size_t first_option, int i, std::int64_t inputs,
              std::int64_t outputs, DType dtype) {
  const bool aligns = has_corners(filter) && call.number_at<bool>(first_option).value();
  const auto scale = call.number_at<double>(first_option + (has_corners(filter) ? 1 : 0) + i);
  return dtype == DType::f64 ? Axis<double>(filter, inputs, outputs, aligns, scale).taps()
                             : Axis<float>(filter, inputs, outputs, aligns, scale).taps();
}

template <Filter filter>
Tensor resize(const Tensor& x, const Dims& size, const Call& call) {
  require(first_spatial_axis(x.shape(), size.size()) == 2, "it needs a batch");
  Tensor result = x;
  // The last axis is the slowest to gather along, and has the fewest rows before the image grows.
  for (int i = size.size() - 1; i >= 0; --i) {
    result = taps_for(filter, call, 2, i, x.size(2 + i), size[i], x.dtype()).apply(result, 2 + i);
  }
  return result;
}

template <Filter filter>
Tensor resize_backward(const Tensor& gradient, const Dims& size, const Dims& input_shape, const Call& call) {
  require(
      input_shape.size() == size.size() + 2 && gradient.shape() == joined(part_of(input_shape, 0, 2), size),
      "the gradient has the wrong shape");
  Tensor result = gradient;
  for (int i = 0; i < size.size(); ++i) {
    result = taps_for(filter, call, 3, i, input_shape[2 + i], size[i], gradient.dtype())
                 .apply_transposed(result, 2 + i);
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
