#include <algorithm>

#include <frit/nn.h>
#include <frit/reductions.h>
#include <frit/views.h>

#include "ops/primitives.h"

namespace frit {
namespace {

Tensor minus_maximum(const Tensor& x, int axis) { return x.shape()[axis] == 0 ? x : x - max(x, axis, true); }

/// The trailing axes that a layer's parameters span.
Dims normalised_axes(std::string_view name, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  ops::require_defined(name, x);
  if (x.rank() == 0) fail("{}: {} has no axis to normalise", name, to_string(x));
  const int count = std::clamp(weight.rank(), 1, x.rank());
  Dims axes;
  Dims shape;
  for (int axis = x.rank() - count; axis < x.rank(); ++axis) {
    axes.push_back(axis);
    shape.push_back(x.shape()[axis]);
  }
  ops::require_shape(name, "weight", weight, shape);
  ops::require_shape(name, "bias", bias, shape);
  return axes;
}

Tensor scale_and_shift(Tensor x, const Tensor& weight, const Tensor& bias) {
  if (weight.defined()) x = x * *ops::Converted(weight, x.dtype());
  if (bias.defined()) x = x + *ops::Converted(bias, x.dtype());
  return x;
}

void move_towards(const Tensor& running, const Tensor& observed, double momentum) {
  assign(running, (cast(running, observed.dtype()) * (1 - momentum)) + (flatten(observed) * momentum));
}

}  // namespace

Tensor softmax(const Tensor& x, int axis) {
  axis = ops::resolve_axis("softmax", x, axis);
  return ops::widened(x, [&](const Tensor& wide) {
    const Tensor weights = exp(minus_maximum(wide, axis));
    return weights * reciprocal(sum(weights, axis, true));
  });
}

Tensor log_softmax(const Tensor& x, int axis) {
  axis = ops::resolve_axis("log_softmax", x, axis);
  return ops::widened(x, [&](const Tensor& wide) {
    const Tensor shifted = minus_maximum(wide, axis);
    return shifted - log(sum(exp(shifted), axis, true));
  });
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  const Axes axes = normalised_axes("layer_norm", x, weight, bias);
  return ops::widened(x, [&](const Tensor& wide) {
    const Moments row = moments(wide, axes);
    return scale_and_shift(row.centred * rsqrt(row.variance + epsilon), weight, bias);
  });
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double epsilon) {
  const Axes axes = normalised_axes("rms_norm", x, weight, {});
  return ops::widened(x, [&](const Tensor& wide) {
    return scale_and_shift(wide * rsqrt(mean(square(wide), axes, true) + epsilon), weight, {});
  });
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_variance,
                  const Tensor& weight, const Tensor& bias, const BatchNormOptions& options) {
  ops::require_defined("batch_norm", x);
  if (x.rank() < 2) fail("batch_norm: the input must be [batch,channels,..], but is {}", to_string(x));
  const std::int64_t channels = x.shape()[1];
  Dims channel_shape = Dims::filled(x.rank(), 1);
  channel_shape[1] = channels;
  const auto per_channel = [&](std::string_view role, const Tensor& values) {
    ops::require_shape("batch_norm", role, values, {channels});
    return values.defined() ? reshape(values, channel_shape) : Tensor();
  };
  const Tensor known_mean = per_channel("running mean", running_mean);
  const Tensor known_variance = per_channel("running variance", running_variance);
  const Tensor scale = per_channel("weight", weight);
  const Tensor shift = per_channel("bias", bias);

  Dims axes = {0};
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  const auto count = static_cast<double>(x.element_count()) / static_cast<double>(channels);
  if (options.training && count < 2) {
    fail("batch_norm: training needs more than one value for each channel of {}", to_string(x));
  }
  if (!options.training && !(known_mean.defined() && known_variance.defined())) {
    fail("batch_norm: outside training, it needs a running mean and variance");
  }

  return ops::widened(x, [&](const Tensor& wide) {
    const auto [centre, spread, centred] = options.training
                                               ? moments(wide, axes)
                                               : Moments{.variance = cast(known_variance, wide.dtype()),
                                                         .centred = wide - cast(known_mean, wide.dtype())};
    if (options.training && running_mean.defined()) move_towards(running_mean, centre, options.momentum);
    if (options.training && running_variance.defined()) {
      move_towards(running_variance, spread * (count / (count - 1)), options.momentum);
    }
    const Tensor factor = scale_and_shift(rsqrt(spread + options.epsilon), scale, {});
    return scale_and_shift(centred, factor, shift);
  });
}

}  // namespace frit
