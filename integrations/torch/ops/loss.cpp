#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

// As torch numbers them.
constexpr int unreduced = 0;
constexpr int averaged = 1;

Tensor reduced(const Tensor& losses, int reduction) {
  if (reduction == unreduced) return losses;
  return reduction == averaged ? mean(losses) : sum(losses);
}

/// The gradient of the input, from the slope of each loss.
Tensor chained(const Tensor& gradient, const Tensor& slopes, int reduction) {
  return slopes * (reduction == averaged ? gradient / slopes.element_count() : gradient);
}

/// Quadratic within `width` of zero, and with slope 1 beyond.
Tensor smooth_distance(const Tensor& error, double width) {
  require(width >= 0, "the width is negative");
  return where(abs(error) < width, 0.5 * square(error) / width, abs(error) - (width / 2));
}

Tensor smooth_slope(const Tensor& error, double width) {
  return where(abs(error) < width, error / width, sign(error));
}

Tensor weighted(const Tensor& x, const Tensor& weight) { return weight.defined() ? x * weight : x; }

Tensor binary_cross_entropy(const Tensor& x, const Tensor& target, const Tensor& weight, int reduction) {
  require(x.shape() == target.shape() && is_float(target.dtype()), "the target does not match");
  const Tensor losses = ((target - 1) * maximum(log1p(-x), -100)) - (target * maximum(log(x), -100));
  return reduced(weighted(losses, weight), reduction);
}

Tensor binary_cross_entropy_backward(const Tensor& gradient, const Tensor& x, const Tensor& target,
                                     const Tensor& weight, int reduction) {
  return chained(gradient, weighted((x - target) / maximum((1 - x) * x, 1e-12), weight), reduction);
}

/// The class of each sample, with size 1 on the axis of the classes.
struct Targets {
  Targets(const Tensor& x, const Index& target, const Tensor& class_weights, std::int64_t ignored)
      : axis(x.rank() == 1 ? 0 : 1) {
    const Dims shape = resized(x.shape(), axis, 1);
    require(x.rank() > 0 && (target.dtype() == DType::i64 || target.dtype() == DType::u8),
            "the target is not classes");
    require(!class_weights.defined() || class_weights.shape() == Dims{x.size(axis)},
            "the weights do not match");
    const Tensor given = x.rank() == 1 ? reshape(target, shape) : unsqueeze(target, 1);
    require(given.shape() == shape, "the target does not match");
    target.require_within(x.shape(), axis, {.ignored = ignored});
    counts = given != ignored;
    classes = where(counts, cast(given, DType::i64), 0);
    // Looked up even if they are all 1: the gradient has no other gather that would notice a bad class.
    const Tensor of_classes =
        class_weights.defined() ? class_weights : expand(ones({}, x.dtype(), x.device()), {x.size(axis)});
    weights = where(counts, gather(along(of_classes, axis, x.rank()), axis, classes), 0);
  }

  int axis;
  Tensor counts;
  Tensor classes;
  Tensor weights;
};

Tensors negative_log_likelihood(const Tensor& x, const Index& target, const Tensor& weight, int reduction,
                                std::int64_t ignored) {
  const Targets targets(x, target, weight, ignored);
  const Tensor losses = where(targets.counts, -gather(x, targets.axis, targets.classes) * targets.weights, 0);
  if (reduction == unreduced && x.rank() > 1) return {squeeze(losses, 1), zeros({}, x.dtype(), x.device())};
  const Tensor total_weight = sum(targets.weights);
  return {reduction == averaged ? sum(losses) / total_weight : sum(losses), total_weight};
}

/// A comparison in place of a scatter, so that it fuses with the gradient of `log_softmax`.
Tensor negative_log_likelihood_backward(const Tensor& gradient, const Tensor& x, const Index& target,
                                        const Tensor& weight, int reduction, std::int64_t ignored,
                                        const Tensor& total_weight) {
  const Targets targets(x, target, weight, ignored);
  Tensor scale = reduction == averaged ? gradient / total_weight : gradient;
  if (reduction == unreduced) scale = reshape(scale, targets.classes.shape());
  const Tensor slopes = where(targets.counts, -scale * targets.weights, 0);
  const DType position =
      x.size(targets.axis) <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  return where(cast(positions_along(x, targets.axis), position) == cast(targets.classes, position), slopes,
               0);
}

}  // namespace

Table loss_ops() {
  using In = const Tensor&;
  const auto on_pairs = [](std::string_view names, auto function) {
    return Lowering(names, function, Strides::like_first, Typing::floats);
  };
  return {
      on_pairs("mse_loss",
               [](In x, In target, int reduction) { return reduced(square(x - target), reduction); }),
      on_pairs("mse_loss_backward",
               [](In gradient, In x, In target, int reduction) {
                 return chained(gradient, 2 * (x - target), reduction);
               }),
      on_pairs("smooth_l1_loss",
               [](In x, In target, int reduction, double width) {
                 return reduced(smooth_distance(x - target, width), reduction);
               }),
      on_pairs("smooth_l1_loss_backward",
               [](In gradient, In x, In target, int reduction, double width) {
                 return chained(gradient, smooth_slope(x - target, width), reduction);
               }),
      on_pairs("huber_loss",
               [](In x, In target, int reduction, double width) {
                 require(width > 0, "delta is not positive");
                 return reduced(smooth_distance(x - target, width) * width, reduction);
               }),
      on_pairs("huber_loss_backward",
               [](In gradient, In x, In target, int reduction, double width) {
                 return chained(gradient, clamp(x - target, -width, width), reduction);
               }),
      on_floats("binary_cross_entropy", binary_cross_entropy, Strides::like_first),
      on_floats("binary_cross_entropy_backward", binary_cross_entropy_backward),
      on_floats("nll_loss_forward nll_loss2d_forward", negative_log_likelihood),
      on_floats("nll_loss_backward nll_loss2d_backward", negative_log_likelihood_backward),
  };
}

}  // namespace torch_frit::ops
