#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <frit/frit.h>

// A tensor framework with gradients. Each op queues Frit's ops at once, and leaves a closure on a tape.
// Nothing here fuses, schedules or allocates.

namespace autograd {

using frit::Tensor;

/// Undoes broadcasting: sums over the axes that `shape` lacks, or has with size 1.
inline Tensor sum_to(const Tensor& x, const frit::Dims& shape) {
  const int added = x.rank() - shape.size();
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] != x.size(axis)) axes.push_back(axis);
  }
  return axes.empty() ? x : reshape(sum(x, axes), shape);
}

/// A value, and the gradient that has reached it. Copies share that.
struct Variable {
  void accumulate(const Tensor& term) const {
    const Tensor own = sum_to(term, value.shape());
    *gradient = gradient->defined() ? *gradient + own : own;
  }

  Tensor value;
  std::shared_ptr<Tensor> gradient = std::make_shared<Tensor>();
};

inline thread_local std::vector<std::function<void()>> tape;

/// The result of an op, which `pass_back` gets the gradient of.
inline Variable result(Tensor value, std::function<void(const Tensor&)> pass_back) {
  Variable variable = {std::move(value)};
  tape.emplace_back([gradient = variable.gradient, pass_back = std::move(pass_back)] {
    if (gradient->defined()) pass_back(*gradient);
  });
  return variable;
}

/// Each closure goes as soon as it has run, since Frit need not store a value that nobody holds.
inline void backward(const Variable& loss) {
  loss.accumulate(ones_like(loss.value));
  for (; !tape.empty(); tape.pop_back()) tape.back()();
}

inline Variable operator+(const Variable& a, const Variable& b) {
  return result(a.value + b.value, [=](const Tensor& gradient) {
    a.accumulate(gradient);
    b.accumulate(gradient);
  });
}

inline Variable matmul(const Variable& a, const Variable& b) {
  return result(matmul(a.value, b.value), [=](const Tensor& gradient) {
    a.accumulate(matmul(gradient, transpose(b.value)));
    b.accumulate(matmul(transpose(a.value), gradient));
  });
}

inline Variable reshape(const Variable& x, const frit::Dims& shape) {
  return result(reshape(x.value, shape),
                [=](const Tensor& gradient) { x.accumulate(reshape(gradient, x.value.shape())); });
}

inline Variable transpose(const Variable& x, int a, int b) {
  return result(transpose(x.value, a, b),
                [=](const Tensor& gradient) { x.accumulate(transpose(gradient, a, b)); });
}

inline Variable silu(const Variable& x) {
  const Tensor gate = sigmoid(x.value);
  return result(x.value * gate, [=](const Tensor& gradient) {
    x.accumulate(gradient * gate * (1 + (x.value * (1 - gate))));
  });
}

inline Variable rms_norm(const Variable& x) {
  const Tensor scale = rsqrt(mean(square(x.value), -1, true) + 1e-6);
  const Tensor y = x.value * scale;
  return result(y, [=](const Tensor& gradient) {
    x.accumulate(scale * (gradient - (y * mean(gradient * y, -1, true))));
  });
}

/// Over the last axis of `scale * x`, as far as the diagonal.
inline Variable causal_softmax(const Variable& x, double scale) {
  const Tensor position = frit::arange(x.value.size(-1));
  const Tensor y = softmax(where(position <= unsqueeze(position, -1), x.value * scale, -INFINITY));
  return result(
      y, [=](const Tensor& gradient) { x.accumulate(scale * y * (gradient - sum(gradient * y, -1, true))); });
}

/// The rows of `table` that a vector of indices names.
inline Variable embedding(const Variable& table, const Tensor& indices) {
  return result(embedding(table.value, indices), [=](const Tensor& gradient) {
    const Tensor total = zeros_like(table.value);
    scatter_add(total, 0, unsqueeze(indices, -1), gradient);
    table.accumulate(total);
  });
}

/// The mean over the rows, each with one label.
inline Variable cross_entropy(const Variable& logits, const Tensor& labels) {
  const Tensor logarithms = log_softmax(logits.value);
  const Tensor is_label = frit::arange(logits.value.size(-1)) == unsqueeze(labels, -1);
  return result(-sum(logarithms * is_label) / labels.size(0), [=](const Tensor& gradient) {
    logits.accumulate((exp(logarithms) - is_label) * gradient / labels.size(0));
  });
}

/// All that changes between steps is in tensors, and is written in place. So a step can be recorded.
class Adam {
 public:
  explicit Adam(double rate) : rate_(rate) {}

  Variable add_parameter(const Tensor& value) {
    return states_.emplace_back(State{{value}, zeros_like(value), zeros_like(value)}).parameter;
  }

  void step() const {
    constexpr double first_decay = 0.9;
    constexpr double second_decay = 0.999;
    steps_ += 1;
    const Tensor rate = rate_ * sqrt(1 - pow(second_decay, steps_)) / (1 - pow(first_decay, steps_));
    for (const auto& [parameter, first, second] : states_) {
      const Tensor gradient = std::exchange(*parameter.gradient, {});
      assign(first, (first_decay * first) + ((1 - first_decay) * gradient));
      assign(second, (second_decay * second) + ((1 - second_decay) * square(gradient)));
      parameter.value -= rate * first / (sqrt(second) + 1e-8);
    }
  }

 private:
  struct State {
    Variable parameter;
    Tensor first_moment;
    Tensor second_moment;
  };

  double rate_;
  Tensor steps_ = frit::zeros({});
  std::vector<State> states_;
};

}  // namespace autograd
