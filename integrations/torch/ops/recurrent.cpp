#include <frit/nn.h>

#include "support.h"
#include "tables.h"

// The cells of `nn.LSTM` and `nn.GRU`, after their matrix products. Each returns a workspace for its
// backward.

namespace torch_frit::ops {
namespace {

Tensor biased(const Tensor& x, const Tensor& bias) { return bias.defined() ? x + bias : x; }
Tensor through_sigmoid(const Tensor& gradient, const Tensor& y) { return gradient * y * (1 - y); }
Tensor through_tanh(const Tensor& gradient, const Tensor& y) { return gradient * (1 - square(y)); }

Tensors lstm_cell(const Tensor& from_input, const Tensor& from_hidden, const Tensor& cell,
                  const Tensor& input_bias, const Tensor& hidden_bias) {
  const Tensors parts = split(biased(from_input, input_bias) + biased(from_hidden, hidden_bias), 1, 4);
  const Tensor input = sigmoid(parts[0]);
  const Tensor forget = sigmoid(parts[1]);
  const Tensor candidate = tanh(parts[2]);
  const Tensor output = sigmoid(parts[3]);
  const Tensor next_cell = (forget * cell) + (input * candidate);
  return {output * tanh(next_cell), next_cell, concatenate({input, forget, candidate, output}, 1)};
}

Tensors lstm_cell_backward(const Tensor& of_hidden, const Tensor& of_next_cell, const Tensor& cell,
                           const Tensor& next_cell, const Tensor& workspace, bool has_bias) {
  const auto or_zeros = [&](const Tensor& x) { return x.defined() ? widened(x) : zeros_like(widened(cell)); };
  const Tensors gates = split(widened(workspace), 1, 4);
  const Tensor squashed = tanh(widened(next_cell));
  const Tensor total = through_tanh(or_zeros(of_hidden) * gates[3], squashed) + or_zeros(of_next_cell);
  const Tensor of_gates =
      cast(concatenate({through_sigmoid(total * gates[2], gates[0]), through_sigmoid(total * cell, gates[1]),
                        through_tanh(total * gates[0], gates[2]),
                        through_sigmoid(or_zeros(of_hidden) * squashed, gates[3])},
                       1),
           workspace.dtype());
  return {of_gates, cast(total * gates[1], cell.dtype()), has_bias ? sum(of_gates, 0) : Tensor()};
}

Tensors gru_cell(const Tensor& from_input, const Tensor& from_hidden, const Tensor& hidden,
                 const Tensor& input_bias, const Tensor& hidden_bias) {
  const Tensors inputs = split(biased(from_input, input_bias), 1, 3);
  const Tensors hiddens = split(biased(from_hidden, hidden_bias), 1, 3);
  const Tensor reset = sigmoid(inputs[0] + hiddens[0]);
  const Tensor update = sigmoid(inputs[1] + hiddens[1]);
  const Tensor candidate = tanh(inputs[2] + (reset * hiddens[2]));
  return {candidate + (update * (hidden - candidate)),
          concatenate({reset, update, candidate, hidden, hiddens[2]}, 1)};
}

Tensors gru_cell_backward(const Tensor& gradient, const Tensor& workspace, bool has_bias) {
  const Tensors saved = split(workspace, 1, 5);
  const Tensor& reset = saved[0];
  const Tensor& update = saved[1];
  const Tensor& candidate = saved[2];
  const Tensor of_update = through_sigmoid(gradient * (saved[3] - candidate), update);
  const Tensor of_candidate = through_tanh(gradient * (1 - update), candidate);
  const Tensor of_reset = through_sigmoid(of_candidate * saved[4], reset);
  const Tensor of_input = concatenate({of_reset, of_update, of_candidate}, 1);
  const Tensor of_hidden = concatenate({of_reset, of_update, of_candidate * reset}, 1);
  if (!has_bias) return {of_input, of_hidden, gradient * update};
  return {of_input, of_hidden, gradient * update, sum(of_input, 0), sum(of_hidden, 0)};
}

}  // namespace

Table recurrent_ops() {
  // Under autocast the gates are narrower than the state.
  const auto cell = [](std::string_view names, auto function) {
    return Lowering(names, function, Strides::contiguous, Typing::floats);
  };
  return {
      cell("_thnn_fused_lstm_cell", lstm_cell),
      {"_thnn_fused_lstm_cell_backward_impl", lstm_cell_backward},
      cell("_thnn_fused_gru_cell", gru_cell),
      cell("_thnn_fused_gru_cell_backward", gru_cell_backward),
  };
}

}  // namespace torch_frit::ops
