#pragma once

#include <cstdint>
#include <optional>

#include <frit/tensor.h>

#include "examples/gpt2/files.h"

namespace gpt2 {

using Token = std::int32_t;

/// The settings in `config.json` that affect greedy decoding.
struct Config {
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t width = 0;
  std::int64_t hidden_width = 0;
  std::int64_t context = 0;  ///< The most tokens that the model can attend to.
  std::int64_t vocabulary = 0;
  double epsilon = 0;
  frit::Tensor (*activation)(const frit::Tensor&) = nullptr;
  bool scale_by_head_width = true;
  bool scale_by_layer = false;
  bool tied_embeddings = true;
  std::optional<Token> start_token;
  std::optional<Token> end_token;
};

Config read_config(const Path& path);

}  // namespace gpt2
