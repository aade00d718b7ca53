#include <cmath>

#include <frit/linalg.h>
#include <frit/nn.h>

#include "support.h"
#include "tables.h"

// Operands are `[batch, heads, positions, width]`.

namespace torch_frit::ops {
namespace {

/// Torch aligns a causal mask to the first key.
Tensor causal_mask(const Tensor& query, const Tensor& key) {
  return tril(ones({query.size(-2), key.size(-2)}, DType::boolean, query.device()));
}

/// Of the op's other results, its backward needs only the log-sum-exp.
Tensors attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bias,
               double dropout, bool is_causal, bool /*with_debug_mask*/, std::optional<double> scale) {
  require(dropout == 0 && !(is_causal && bias.defined()), "it takes no dropout, and one mask");
  const bool is_square = query.size(-2) == key.size(-2);
  const AttentionOptions options = {is_causal && !is_square ? causal_mask(query, key) : bias,
                                    is_causal && is_square, scale};
  auto [output, log_sum_exp] = attention_with_log_sum_exp(query, key, value, options);
  return {std::move(output), std::move(log_sum_exp)};
}

/// The weights are computed again, so that no step keeps them between its forward and its backward.
Tensors attend_backward(const Tensor& gradient, const Tensor& query, const Tensor& shared_key,
                        const Tensor& shared_value, const Tensor& bias, const Dims& wanted,
                        const Tensor& output, const Call& call) {
  // It is not among the operands, since it stays wide when they are halves.
  const Tensor& log_sum_exp = detail::held<Tensor>(call.arguments.at(7));
  const bool is_causal = call.number_at<bool>(13).value();
  const double scale =
      call.number_at<double>(16).value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  const std::int64_t sharers = query.size(1) / shared_key.size(1);
  const Tensor key = sharers == 1 ? shared_key : repeat_interleave(shared_key, 1, sharers);
  const Tensor value = sharers == 1 ? shared_value : repeat_interleave(shared_value, 1, sharers);
  const auto per_shared_head = [&](const Tensor& x) {
    return sharers == 1 ? x : sum(unfold(x, 1, sharers, sharers), -1);
  };

  const frit::PrecisionGuard precision(call.unconverted.empty() ? query.dtype()
                                                                : call.unconverted[0].second.dtype());
  Tensor scores = matmul(query, transpose(key)) * scale;
  if (bias.defined()) scores = scores + bias;
  if (is_causal) scores = where(causal_mask(query, key), scores, -infinity);
  const Tensor weights = exp(scores - unsqueeze(log_sum_exp, -1));
  const Tensor of_scores = weights * (matmul(gradient, transpose(value)) - sum(gradient * output, -1, true));
  return {matmul(of_scores, key) * scale, per_shared_head(matmul(transpose(of_scores), query) * scale),
          per_shared_head(matmul(transpose(weights), gradient)), wanted[3] != 0 ? of_scores : Tensor()};
}

// In inference, `nn.MultiheadAttention` and `nn.TransformerEncoderLayer` each call one op, on
// `[batch, positions, width]`. Their masks are true, or not zero, where a key is hidden.

Tensors multi_head(const Tensor& query, const Tensor& key, const Tensor& value, std::int64_t width,
                   std::int64_t heads, const Tensor& in_weight, const Tensor& in_bias,
                   const Tensor& out_weight, const Tensor& out_bias, const Tensor& mask, bool with_weights,
                   bool averages_weights, std::optional<std::int64_t> mask_type) {
  require(query.rank() == 3 && query.size(2) == width && heads > 0 && width % heads == 0,
          "the heads do not fit");
  const auto project = [&](const Tensor& x, int part) {
    const Tensor y = linear(x, split(in_weight, 0, 3)[part], split(in_bias, 0, 3)[part]);
    return transpose(reshape(y, {x.size(0), x.size(1), heads, width / heads}), 1, 2);
  };
  const Tensor queries = project(query, 0);
  const Tensor keys = project(key, 1);
  Tensor visible = mask.defined() ? logical_not(mask) : Tensor();
  const bool is_for_padding = mask_type == 1 && mask.rank() == 2;
  if (is_for_padding) visible = reshape(visible, {mask.size(0), 1, 1, mask.size(1)});
  const Tensor mixed = attention(queries, keys, project(value, 2), {.mask = visible});
  Tensor result = linear(flatten(transpose(mixed, 1, 2), 2), out_weight, out_bias);
  if (!with_weights) return {std::move(result)};
  const Tensor scores = matmul(queries, transpose(keys)) / std::sqrt(static_cast<double>(queries.size(-1)));
  const Tensor weights = softmax(visible.defined() ? where(visible, scores, -infinity) : scores);
  return {std::move(result), averages_weights ? mean(weights, 1) : weights};
}

Tensor encoder_layer(const Tensor& source, std::int64_t width, std::int64_t heads, const Tensor& in_weight,
                     const Tensor& in_bias, const Tensor& out_weight, const Tensor& out_bias, bool uses_gelu,
                     bool normalizes_first, double epsilon, const Tensor& first_scale,
                     const Tensor& first_shift, const Tensor& second_scale, const Tensor& second_shift,
                     const Tensor& up_weight, const Tensor& up_bias, const Tensor& down_weight,
                     const Tensor& down_bias, const Tensor& mask, std::optional<std::int64_t> mask_type) {
  const auto residual = [&](const Tensor& x, const Tensor& scale, const Tensor& shift, const auto& block) {
    return normalizes_first ? x + block(layer_norm(x, scale, shift, epsilon))
                            : layer_norm(x + block(x), scale, shift, epsilon);
  };
  const Tensor attended = residual(source, first_scale, first_shift, [&](const Tensor& x) {
    return multi_head(x, x, x, width, heads, in_weight, in_bias, out_weight, out_bias, mask, false, false,
                      mask_type)[0];
  });
  return residual(attended, second_scale, second_shift, [&](const Tensor& x) {
    const Tensor hidden = linear(x, up_weight, up_bias);
    return linear(uses_gelu ? gelu(hidden) : relu(hidden), down_weight, down_bias);
  });
}

}  // namespace

Table attention_ops() {
  return {
      {"_scaled_dot_product_fused_attention_overrideable", attend, Strides::like_query},
      on_floats("_scaled_dot_product_fused_attention_overrideable_backward", attend_backward,
                Strides::like_query),
      {"_native_multi_head_attention", multi_head},
      {"_transformer_encoder_layer_fwd", encoder_layer},
      // `nn.TransformerEncoder` asks this before it packs a batch into a nested tensor, which the device
      // lacks.
      {"_nested_tensor_from_mask_left_aligned", [] { return Scalar(false); }},
  };
}

}  // namespace torch_frit::ops
