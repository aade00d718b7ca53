#include "examples/gpt2/model.h"

#include <cmath>

#include <frit/frit.h>

#include "examples/gpt2/safetensors.h"

namespace gpt2 {

using frit::Tensor;

Model::Model(const Path& weights, const Config& config, frit::Device device)
    : path_(weights), config_(config) {
  Safetensors file(weights);
  const std::string prefix = file.contains("transformer.wte.weight") ? "transformer." : "";
  const auto affine = [&](const std::string& name, const frit::Dims& shape) {
    return Affine{.weight = file.load(prefix + name + ".weight", shape, device),
                  .bias = file.load(prefix + name + ".bias", {shape.back()}, device)};
  };

  const std::int64_t width = config.width;
  token_embeddings_ = file.load(prefix + "wte.weight", {config.vocabulary, width}, device);
  position_embeddings_ = file.load(prefix + "wpe.weight", {config.context, width}, device);
  for (int layer = 0; layer < config.layers; ++layer) {
    const std::string block = fmt::format("h.{}.", layer);
    const double head_scale = config.scale_by_head_width ? 1 / std::sqrt(width / config.heads) : 1;
    blocks_.push_back({.attention_norm = affine(block + "ln_1", {width}),
                       .attention_in = affine(block + "attn.c_attn", {width, 3 * width}),
                       .attention_out = affine(block + "attn.c_proj", {width, width}),
                       .mlp_norm = affine(block + "ln_2", {width}),
                       .mlp_in = affine(block + "mlp.c_fc", {width, config.hidden_width}),
                       .mlp_out = affine(block + "mlp.c_proj", {config.hidden_width, width}),
                       .attention_scale = config.scale_by_layer ? head_scale / (layer + 1) : head_scale});
  }
  final_norm_ = affine("ln_f", {width});
  output_embeddings_ = config.tied_embeddings
                           ? token_embeddings_
                           : file.load("lm_head.weight", {config.vocabulary, width}, device);
  frit::GlobalFusionClient(device).sync();
}

KeyValueCache Model::new_cache(std::int64_t capacity) const {
  const auto allocate = [&] {
    return frit::zeros({config_.heads, capacity, config_.width / config_.heads}, frit::DType::f32,
                       token_embeddings_.device());
  };
  KeyValueCache cache;
  for (int layer = 0; layer < config_.layers; ++layer) cache.layers.push_back({allocate(), allocate()});
  return cache;
}

// The checkpoint stores these weights as [inputs, outputs].
Tensor Model::project(const Tensor& x, const Affine& layer) { return matmul(x, layer.weight) + layer.bias; }

Tensor Model::normalize(const Tensor& x, const Affine& layer) const {
  return layer_norm(x, layer.weight, layer.bias, config_.epsilon);
}

Tensor Model::attend(const Tensor& x, const Block& block, const KeyValueCache::Layer& cache,
                     std::int64_t start) const {
  const std::int64_t count = x.size(0);
  const std::int64_t stop = start + count;
  // [query, key or value; head; position; head width]
  const Tensor parts =
      permute(reshape(project(x, block.attention_in), {count, 3, config_.heads, -1}), {1, 2, 0, 3});
  // The bounds of a slice reach the kernels as arguments, so a longer sequence needs no new code.
  assign(slice(cache.keys, 1, start, stop), select(parts, 0, 1));
  assign(slice(cache.values, 1, start, stop), select(parts, 0, 2));
  const Tensor mixed =
      attention(select(parts, 0, 0), slice(cache.keys, 1, 0, stop), slice(cache.values, 1, 0, stop),
                {.causal = true, .scale = block.attention_scale});
  return project(reshape(transpose(mixed, 0, 1), {count, config_.width}), block.attention_out);
}

// A function of its own, so that every temporary is dropped before the read, and need not be stored.
Tensor Model::choose_next(std::span<const Token> tokens, const KeyValueCache& cache) const {
  const std::int64_t count = std::ssize(tokens);
  Tensor x = embedding(token_embeddings_, frit::from_host(tokens, {count}, token_embeddings_.device())) +
             slice(position_embeddings_, 0, cache.length, cache.length + count);
  for (std::size_t layer = 0; layer < blocks_.size(); ++layer) {
    const Block& block = blocks_[layer];
    x = x + attend(normalize(x, block.attention_norm), block, cache.layers[layer], cache.length);
    x = x + project(config_.activation(project(normalize(x, block.mlp_norm), block.mlp_in)), block.mlp_out);
  }
  const Tensor logits = linear(normalize(select(x, 0, count - 1), final_norm_), output_embeddings_);
  return where(isfinite(max(logits)), argmax(logits), -1);
}

Token Model::predict(std::span<const Token> tokens, KeyValueCache& cache) const {
  const auto next = choose_next(tokens, cache).item<std::int64_t>();
  if (next < 0) throw FileError(path_, "damaged: the weights give a result that is not finite");
  cache.length += std::ssize(tokens);
  return static_cast<Token>(next);
}

}  // namespace gpt2
