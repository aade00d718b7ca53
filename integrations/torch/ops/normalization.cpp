#include <frit/nn.h>

#include "support.h"
#include "tables.h"

// Parameters may be f32 beside an f16 or bf16 input. The saved statistics then have their dtype.

namespace torch_frit::ops {
namespace {

template <Tensor (*normalize)(const Tensor&, int)>
Tensor along_dimension(const Tensor& x, std::int64_t dimension, bool widens) {
  require(!widens, "the CPU does not widen");
  return reshape(normalize(at_least_1d(x), axis_of(x, dimension)), x.shape());
}

Tensor softmax_or_zeros(const Tensor& x, std::int64_t dimension, std::optional<DType> dtype) {
  const DType result = dtype.value_or(x.dtype());
  return cast(along_dimension<safe_softmax>(widened(cast(x, result)), dimension, false), result);
}

Tensor softmax_backward(const Tensor& gradient, const Tensor& y, std::int64_t dimension) {
  return y * (gradient - sum(gradient * y, axes_of(y, Dims{dimension}), true));
}

Tensor log_softmax_backward(const Tensor& gradient, const Tensor& y, std::int64_t dimension) {
  return gradient - (exp(y) * sum(gradient, axes_of(y, Dims{dimension}), true));
}

/// The gradient of `x`, from that of `standard`, which is `(x - mean) * inverse_deviation`.
Tensor standardize_backward(const Tensor& gradient, const Tensor& standard, const Tensor& inverse_deviation,
                            const Dims& axes) {
  return (gradient - mean(gradient, axes, true) - (standard * mean(gradient * standard, axes, true))) *
         inverse_deviation;
}

/// A parameter or a statistic in the dtype that it is computed in, and a shape that broadcasts.
Tensor shaped(const Tensor& values, const Dims& shape) {
  return values.defined() ? reshape(widened(values), shape) : Tensor();
}

Tensor times(const Tensor& x, const Tensor& weight) { return weight.defined() ? x * weight : x; }
Tensor plus(const Tensor& x, const Tensor& bias) { return bias.defined() ? x + bias : x; }

DType parameter_dtype(const Tensor& x, std::initializer_list<const Tensor*> parameters) {
  for (const Tensor* parameter : parameters) {
    if (!parameter->defined()) continue;
    require_same_dtype(*parameter, parameters);
    require(parameter->dtype() == x.dtype() || (is_half(x.dtype()) && parameter->dtype() == DType::f32),
            "the dtypes differ");
    return parameter->dtype();
  }
  return x.dtype();
}

/// The gradients of the input, the weight and the bias, as far as `wanted` asks for them.
Tensors gradients(const Dims& wanted, const Tensor& x, const Tensor& of_input, const Tensor& of_weight,
                  const Tensor& of_bias, const Dims& parameter_shape, DType dtype) {
  const auto of_parameter = [&](const Tensor& sums) { return cast(reshape(sums, parameter_shape), dtype); };
  return {wanted[0] != 0 ? cast(reshape(of_input, x.shape()), x.dtype()) : Tensor(),
          wanted[1] != 0 ? of_parameter(of_weight) : Tensor(),
          wanted[2] != 0 ? of_parameter(of_bias) : Tensor()};
}

Dims layer_axes(const Tensor& x, const Dims& shape, const Tensor& weight, const Tensor& bias) {
  const int first = x.rank() - shape.size();
  require(!shape.empty() && part_of(x.shape(), first, x.rank()) == shape &&
              (!weight.defined() || weight.shape() == shape) && (!bias.defined() || bias.shape() == shape),
          "the shapes do not match");
  return axis_range(first, x.rank());
}

Tensors layer_norm_forward(const Tensor& x, const Dims& shape, const Tensor& weight, const Tensor& bias,
                           double epsilon) {
  const DType saved = parameter_dtype(x, {&weight, &bias});
  const Moments moments = frit::moments(widened(x), layer_axes(x, shape, weight, bias));
  const Tensor inverse_deviation = rsqrt(moments.variance + epsilon);
  const Tensor y = plus(times(moments.centred * inverse_deviation, weight), bias);
  const Tensor centre = product_of(shape) == 0 ? zeros_like(moments.mean) : moments.mean;
  return {cast(y, x.dtype()), cast(centre, saved), cast(inverse_deviation, saved)};
}

Tensors layer_norm_backward(const Tensor& output_gradient, const Tensor& x, const Dims& shape,
                            const Tensor& centre, const Tensor& inverse_deviation, const Tensor& weight,
                            const Tensor& bias, const Dims& wanted) {
  const Dims axes = layer_axes(x, shape, weight, bias);
  const Tensor gradient = widened(output_gradient);
  const Tensor standard = (widened(x) - centre) * inverse_deviation;
  const Tensor of_input = standardize_backward(times(gradient, weight), standard, inverse_deviation, axes);
  const Dims rows = axis_range(0, x.rank() - shape.size());
  return gradients(wanted, x, of_input, sum(gradient * standard, rows), sum(gradient, rows), shape,
                   parameter_dtype(x, {&weight, &bias}));
}

Dims group_shape(std::int64_t batch, std::int64_t channels, std::int64_t area, std::int64_t groups) {
  require(groups > 0 && channels % groups == 0, "the groups do not fit");
  return {batch, groups, channels / groups, area};
}

Tensors group_norm_forward(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t batch,
                           std::int64_t channels, std::int64_t area, std::int64_t groups, double epsilon) {
  const DType saved = parameter_dtype(x, {&weight, &bias});
  const Dims shape = group_shape(batch, channels, area, groups);
  const Dims per_channel = {groups, shape[2], 1};
  const Moments moments = frit::moments(shaped(x, shape), {2, 3});
  const Tensor inverse_deviation = rsqrt(moments.variance + epsilon);
  const Tensor y = plus(times(moments.centred * inverse_deviation, shaped(weight, per_channel)),
                        shaped(bias, per_channel));
  return {cast(reshape(y, x.shape()), x.dtype()), cast(flatten(moments.mean, 1), saved),
          cast(flatten(inverse_deviation, 1), saved)};
}

Tensors group_norm_backward(const Tensor& output_gradient, const Tensor& x, const Tensor& centre,
                            const Tensor& saved_inverse, const Tensor& weight, std::int64_t batch,
                            std::int64_t channels, std::int64_t area, std::int64_t groups,
                            const Dims& wanted) {
  const Dims shape = group_shape(batch, channels, area, groups);
  const Tensor gradient = shaped(output_gradient, shape);
  const Tensor inverse_deviation = shaped(saved_inverse, {batch, groups, 1, 1});
  const Tensor standard = (shaped(x, shape) - shaped(centre, inverse_deviation.shape())) * inverse_deviation;
  const Tensor of_input = standardize_backward(times(gradient, shaped(weight, {groups, shape[2], 1})),
                                               standard, inverse_deviation, {2, 3});
  return gradients(wanted, x, of_input, sum(gradient * standard, {0, 3}), sum(gradient, {0, 3}), {channels},
                   centre.dtype());
}

/// How a vector broadcasts along the channels of `x`, and the axes that a batch's statistics reduce.
struct Channels {
  explicit Channels(const Tensor& x)
      : shape(resized(Dims::filled(x.rank(), 1), 1, x.size(1))),
        others(joined({0}, axis_range(2, x.rank()))) {}

  Dims shape;
  Dims others;
};

Tensors batch_norm_forward(const Tensor& x, const Tensor& weight, const Tensor& bias,
                           const Tensor& running_mean, const Tensor& running_variance, bool trains,
                           double momentum, double epsilon) {
  const DType saved = parameter_dtype(x, {&weight, &bias, &running_mean, &running_variance});
  require(is_float(x.dtype()) && running_mean.defined() == running_variance.defined(),
          "the statistics do not fit");
  if (!trains) {
    const Tensor nothing = empty({0}, saved, x.device());
    return {batch_norm(x, running_mean, running_variance, weight, bias, {.epsilon = epsilon}), nothing,
            nothing};
  }
  const Channels channels(x);
  require(x.element_count() > 0, "the batch is empty");
  const Moments moments = frit::moments(widened(x), channels.others);
  const Tensor inverse_deviation = rsqrt(moments.variance + epsilon);
  const Tensor y = plus(moments.centred * times(inverse_deviation, shaped(weight, channels.shape)),
                        shaped(bias, channels.shape));
  if (running_mean.defined()) {
    const auto count = static_cast<double>(x.element_count()) / static_cast<double>(x.size(1));
    const auto moved = [&](const Tensor& running, const Tensor& observed) {
      return flatten((shaped(running, channels.shape) * (1 - momentum)) + (observed * momentum));
    };
    const Tensor variance = moved(running_variance, moments.variance * (count / (count - 1)));
    assign(running_mean, moved(running_mean, moments.mean));
    assign(running_variance, variance);
  }
  return {cast(y, x.dtype()), cast(flatten(moments.mean), saved), cast(flatten(inverse_deviation), saved)};
}

Tensors batch_norm_backward(const Tensor& output_gradient, const Tensor& x, const Tensor& weight,
                            const Tensor& running_mean, const Tensor& running_variance, const Tensor& centre,
                            const Tensor& saved_inverse, bool trains, double epsilon, const Dims& wanted) {
  const Channels channels(x);
  const Tensor gradient = widened(output_gradient);
  const Tensor inverse_deviation = trains ? shaped(saved_inverse, channels.shape)
                                          : rsqrt(shaped(running_variance, channels.shape) + epsilon);
  const Tensor standard =
      (widened(x) - shaped(trains ? centre : running_mean, channels.shape)) * inverse_deviation;
  const Tensor scale = times(inverse_deviation, shaped(weight, channels.shape));
  // The parameters' gradients are the very sums that the input's needs.
  const Tensor of_weight = sum(gradient * standard, channels.others, true);
  const Tensor of_bias = sum(gradient, channels.others, true);
  const double count = static_cast<double>(x.element_count()) / static_cast<double>(x.size(1));
  const Tensor of_input =
      (trains ? gradient - (of_bias / count) - (standard * (of_weight / count)) : gradient) * scale;
  return gradients(wanted, x, of_input, of_weight, of_bias, {x.size(1)},
                   parameter_dtype(x, {&weight, &running_mean}));
}

}  // namespace

Table normalization_ops() {
  using In = const Tensor&;
  constexpr Strides image = Strides::channels_last_if_given;
  return {
      on_floats("_softmax", along_dimension<softmax>),
      on_floats("_log_softmax", along_dimension<log_softmax>),
      {"_safe_softmax", softmax_or_zeros},
      on_floats("_softmax_backward_data", softmax_backward),
      on_floats("_log_softmax_backward_data", log_softmax_backward),
      {"native_layer_norm", layer_norm_forward},
      {"native_layer_norm_backward", layer_norm_backward},
      {"native_group_norm", group_norm_forward, image},
      {"native_group_norm_backward", group_norm_backward, image},
      {"native_batch_norm _native_batch_norm_legit", batch_norm_forward, image},
      {"_native_batch_norm_legit.no_stats",
       [](In x, In weight, In bias, bool trains, double momentum, double epsilon) {
         return batch_norm_forward(x, weight, bias, {}, {}, trains, momentum, epsilon);
       },
       image},
      {"_batch_norm_with_update",
       [](In x, In weight, In bias, In running_mean, In running_variance, double momentum, double epsilon) {
         Tensors results =
             batch_norm_forward(x, weight, bias, running_mean, running_variance, true, momentum, epsilon);
         results.push_back(empty({0}, DType::u8, x.device()));
         return results;
       },
       image},
      {"native_batch_norm_backward batch_norm_backward", batch_norm_backward, image},
  };
}

}  // namespace torch_frit::ops
