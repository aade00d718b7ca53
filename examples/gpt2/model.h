#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <frit/tensor.h>

#include "examples/gpt2/config.h"

namespace gpt2 {

/// The keys and values of the tokens so far, in storage that is allocated once.
struct KeyValueCache {
  struct Layer {
    frit::Tensor keys;  ///< `[heads, capacity, head width]`, as are the values.
    frit::Tensor values;
  };
  std::vector<Layer> layers;
  std::int64_t length = 0;
};

/// GPT-2 in f32, written op by op. Frit finds the kernels.
class Model {
 public:
  /// Loads a safetensors file, whose names may start with `transformer.`.
  Model(const Path& weights, const Config& config, frit::Device device);

  KeyValueCache new_cache(std::int64_t capacity) const;

  /// Appends tokens to the sequence in the cache, and returns the likeliest next one.
  Token predict(std::span<const Token> tokens, KeyValueCache& cache) const;

 private:
  struct Affine {
    frit::Tensor weight;
    frit::Tensor bias;
  };
  struct Block {
    Affine attention_norm;
    Affine attention_in;
    Affine attention_out;
    Affine mlp_norm;
    Affine mlp_in;
    Affine mlp_out;
    double attention_scale = 1;
  };

  static frit::Tensor project(const frit::Tensor& x, const Affine& layer);
  frit::Tensor normalize(const frit::Tensor& x, const Affine& layer) const;
  frit::Tensor attend(const frit::Tensor& x, const Block& block, const KeyValueCache::Layer& cache,
                      std::int64_t start) const;
  frit::Tensor choose_next(std::span<const Token> tokens, const KeyValueCache& cache) const;

  Path path_;
  Config config_;
  frit::Tensor token_embeddings_;
  frit::Tensor position_embeddings_;
  std::vector<Block> blocks_;
  Affine final_norm_;
  frit::Tensor output_embeddings_;
};

}  // namespace gpt2
