#pragma once

#include <array>

#include "examples/autograd/autograd.h"

namespace autograd {

/// A decoder of two blocks, which predicts the next token at each position.
class Transformer {
 public:
  static constexpr int vocabulary = 16;
  static constexpr int length = 8;

  Transformer(Adam& optimizer, frit::Generator& generator) {
    const auto matrix = [&](int rows, int columns) {
      return optimizer.add_parameter(normal(generator, {rows, columns}) / std::sqrt(rows));
    };
    tokens_ = matrix(vocabulary, width);
    positions_ = matrix(length, width);
    for (Block& block : blocks_) {
      block = {matrix(width, width), matrix(width, width),     matrix(width, width),
               matrix(width, width), matrix(width, 2 * width), matrix(2 * width, width)};
    }
    head_ = matrix(width, vocabulary);
  }

  /// From `[batch, length]` to the logits, with a row for each token.
  Variable operator()(const Tensor& tokens) const {
    Variable x =
        reshape(reshape(embedding(tokens_, flatten(tokens)), {-1, length, width}) + positions_, {-1, width});
    for (const Block& block : blocks_) {
      x = x + attend(block, rms_norm(x));
      x = x + matmul(silu(matmul(rms_norm(x), block.up)), block.down);
    }
    return matmul(rms_norm(x), head_);
  }

 private:
  static constexpr int heads = 2;
  static constexpr int head_width = 16;
  static constexpr int width = heads * head_width;

  struct Block {
    Variable query, key, value, output, up, down;
  };

  static Variable attend(const Block& block, const Variable& x) {
    const auto scope = frit::module_scope("attention");
    const auto project = [&](const Variable& weight) {
      return transpose(reshape(matmul(x, weight), {-1, length, heads, head_width}), 1, 2);
    };
    const Variable queries = project(block.query);
    const Variable scores = matmul(queries, transpose(project(block.key), 2, 3));
    const Variable weights = causal_softmax(scores, 1 / std::sqrt(head_width));
    return matmul(reshape(transpose(matmul(weights, project(block.value)), 1, 2), {-1, width}), block.output);
  }

  Variable tokens_, positions_, head_;
  std::array<Block, 2> blocks_;
};

}  // namespace autograd
