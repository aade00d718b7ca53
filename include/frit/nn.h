#pragma once

#include <optional>

#include <frit/tensor.h>

// f16 and bf16 are computed in f32 and rounded once. A weight, bias or mask may be left undefined.

namespace frit {

// Activations.

FRIT_API Tensor relu(const Tensor& x);
FRIT_API Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
FRIT_API Tensor elu(const Tensor& x, double alpha = 1);
FRIT_API Tensor sigmoid(const Tensor& x);
FRIT_API Tensor log_sigmoid(const Tensor& x);
FRIT_API Tensor silu(const Tensor& x);
FRIT_API Tensor softplus(const Tensor& x);
FRIT_API Tensor mish(const Tensor& x);
FRIT_API Tensor hard_sigmoid(const Tensor& x);
FRIT_API Tensor hard_swish(const Tensor& x);
/// The exact form, with `erf`.
FRIT_API Tensor gelu(const Tensor& x);
/// The approximation with `tanh`, which GPT-2 uses.
FRIT_API Tensor gelu_tanh(const Tensor& x);

// Normalisation.

FRIT_API Tensor softmax(const Tensor& x, int axis = -1);
FRIT_API Tensor log_softmax(const Tensor& x, int axis = -1);

/// These two normalise over as many trailing axes as `weight` has, or over the last one without it.
FRIT_API Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                           double epsilon = 1e-5);
FRIT_API Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, double epsilon = 1e-6);

struct BatchNormOptions {
  /// Normalise by the batch's own statistics, and move the running ones, if defined, towards them in place.
  bool training = false;
  double momentum = 0.1;
  double epsilon = 1e-5;
};

/// Normalises each channel of `[batch, channels, ..]`. The other tensors are `[channels]`.
FRIT_API Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_variance,
                           const Tensor& weight = {}, const Tensor& bias = {},
                           const BatchNormOptions& options = {});

// Attention.

struct AttentionOptions {
  /// Broadcasts to `[.., queries, keys]`. A boolean says which keys take part; a float is added to the
  /// scores.
  Tensor mask;
  /// The queries are the last positions of the keys' sequence, as with a cache, and see no later key.
  bool causal = false;
  /// `1 / sqrt(width)` by default.
  std::optional<double> scale;
};

/// `softmax(query @ key^T * scale) @ value`, on `[.., positions, width]`. Keys and values may have fewer
/// heads (axis -3) than queries, each serving an equal run of them. A query that sees no key gives zeros.
FRIT_API Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                          const AttentionOptions& options = {});

struct Attended {
  Tensor output;
  /// Of each query's scores, as `[.., queries]` in at least f32. A query that sees no key has the lowest
  /// finite number. A backward pass gets each weight from it as `exp(score - log_sum_exp)`.
  Tensor log_sum_exp;
};

FRIT_API Attended attention_with_log_sum_exp(const Tensor& query, const Tensor& key, const Tensor& value,
                                             const AttentionOptions& options = {});

}  // namespace frit
