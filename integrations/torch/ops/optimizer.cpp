#include <algorithm>
#include <cmath>

#include "support.h"
#include "tables.h"

// `fused=True` optimisers and `GradScaler`. The `foreach` ops need no rows: torch runs them as loops of plain
// ops, which fuse.

namespace torch_frit::ops {
namespace {

/// Writes unless the scaler found a gradient that was not finite.
void update(const Tensor& state, const Tensor& value, const Tensor& found_infinite) {
  assign(state, found_infinite.defined() ? where(reshape(found_infinite, {}) == 1, state, value) : value);
}

/// Before anything is written.
void require_states(const Tensors& parameters, std::initializer_list<const Tensors*> lists) {
  const auto matches = [](const Tensor& state, const Tensor& parameter) {
    return state.shape() == parameter.shape() && is_float(state.dtype()) && is_float(parameter.dtype());
  };
  for (const Tensors* list : lists)
    require(std::ranges::equal(*list, parameters, matches), "a state does not match");
}

Tensor number_for(const Tensor& weight, const Operand& number) {
  return number.is_tensor() ? cast(reshape(number.tensor(), {}), weight.dtype())
                            : full({}, number.scalar(), weight.dtype(), weight.device());
}

/// The gradient to descend along. The stored one loses its scale too.
Tensor descent(const Tensor& stored, bool maximizes, const Tensor& scale, const Tensor& found_infinite) {
  Tensor gradient = widened(stored);
  if (scale.defined()) {
    gradient = gradient / number_for(gradient, scale);
    update(stored, gradient, found_infinite);
  }
  return maximizes ? -gradient : gradient;
}

void sgd(const Tensors& parameters, const Tensors& gradients, const Tensors& velocities, double decay,
         double momentum, const Operand& rate, double dampening, bool looks_ahead, bool maximizes,
         bool is_first, const Tensor& scale, const Tensor& found_infinite) {
  require_states(parameters, {&gradients, momentum != 0 ? &velocities : &gradients});
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Tensor weight = widened(parameters[i]);
    Tensor step = descent(gradients[i], maximizes, scale, found_infinite);
    if (decay != 0) step = step + (weight * decay);
    if (momentum != 0) {
      const Tensor velocity =
          is_first ? step : (widened(velocities[i]) * momentum) + (step * (1 - dampening));
      update(velocities[i], velocity, found_infinite);
      step = looks_ahead ? step + (velocity * momentum) : velocity;
    }
    update(parameters[i], weight - (step * number_for(weight, rate)), found_infinite);
  }
}

template <bool decouples_decay>
void adam(const Tensors& parameters, const Tensors& gradients, const Tensors& means, const Tensors& squares,
          const Tensors& peaks, const Tensors& steps, const Operand& given_rate, double beta1, double beta2,
          double decay, double epsilon, bool keeps_peaks, bool maximizes, const Tensor& scale,
          const Tensor& found_infinite) {
  require_states(parameters, {&gradients, &means, &squares, keeps_peaks ? &peaks : &squares});
  require(steps.size() == parameters.size(), "each parameter needs a step");
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Tensor weight = widened(parameters[i]);
    const Tensor rate = number_for(weight, given_rate);
    // `1 - pow(beta, step)`, without the cancellation.
    const auto correction = [&](double beta) {
      return -expm1(number_for(weight, steps[i]) * std::log(beta));
    };

    Tensor gradient = descent(gradients[i], maximizes, scale, found_infinite);
    if (!decouples_decay && decay != 0) gradient = gradient + (weight * decay);
    const Tensor mean = widened(means[i]) + ((gradient - means[i]) * (1 - beta1));
    const Tensor mean_square = (widened(squares[i]) * beta2) + (square(gradient) * (1 - beta2));
    const Tensor peak = keeps_peaks ? maximum(peaks[i], mean_square) : mean_square;
    const Tensor step =
        (rate / correction(beta1)) * mean / ((sqrt(peak) / sqrt(correction(beta2))) + epsilon);
    update(parameters[i], (decouples_decay ? weight * (1 - (rate * decay)) : weight) - step, found_infinite);
    update(means[i], mean, found_infinite);
    update(squares[i], mean_square, found_infinite);
    if (keeps_peaks) update(peaks[i], peak, found_infinite);
  }
}

void unscale(const Tensors& gradients, const Tensor& found_infinite, const Tensor& inverse_scale) {
  const Tensor factor = reshape(inverse_scale, {});
  for (const Tensor& gradient : gradients) require(is_float(gradient.dtype()), "it needs floats");
  for (const Tensor& gradient : gradients) {
    assign(found_infinite, where(all(isfinite(gradient)), found_infinite, 1));
    assign(gradient, widened(gradient) * factor);
  }
}

void update_scale(const Tensor& scale, const Tensor& streak, const Tensor& found_infinite, double growth,
                  double backoff, std::int64_t interval) {
  const Tensor overflowed = reshape(found_infinite, {}) != 0;
  const Tensor grows = reshape(streak, {}) + 1 == interval;
  const Tensor grown = scale * growth;
  assign(scale, where(overflowed, scale * backoff, where(grows & isfinite(grown), grown, scale)));
  assign(streak, where(overflowed | grows, 0, streak + 1));
}

}  // namespace

Table optimizer_ops() {
  return {
      {"_fused_sgd_ _fused_sgd_.tensor_lr", sgd},
      {"_fused_adam_ _fused_adam_.tensor_lr", adam<false>},
      {"_fused_adamw_ _fused_adamw_.tensor_lr", adam<true>},
      {"_amp_foreach_non_finite_check_and_unscale_", unscale},
      {"_amp_update_scale_", update_scale},
  };
}

}  // namespace torch_frit::ops
