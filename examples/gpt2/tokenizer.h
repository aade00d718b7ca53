#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "examples/gpt2/config.h"

namespace gpt2 {

/// GPT-2's byte-level byte-pair encoding. Text is split into words, each word starts as one token per byte,
/// and neighbouring tokens are then merged in the order of `merges.txt`.
class Tokenizer {
 public:
  /// Reads `vocab.json` and `merges.txt`.
  Tokenizer(const Path& folder, const Config& config);

  /// The end-of-text token's spelling, such as `<|endoftext|>`, stands for that token. Throws
  /// `std::invalid_argument` unless the text is UTF-8.
  std::vector<Token> encode(std::string_view text) const;

  /// A token's bytes, which need not be whole characters. Empty for one that only pads the vocabulary.
  std::string_view decode(Token token) const;

 private:
  struct Merge {
    int rank = 0;
    Token result = 0;
  };
  /// Tokens by the way that the two files spell them.
  using Spellings = std::unordered_map<std::string, Token>;

  Spellings read_vocabulary(const Path& path, const Config& config);
  void read_merges(const Path& path, const Spellings& spellings);
  std::vector<Token> encode_word(std::string_view word) const;

  std::array<Token, 256> byte_tokens_{};
  std::unordered_map<Token, std::string> bytes_;
  std::map<std::pair<Token, Token>, Merge> merges_;
  std::optional<Token> end_token_;
};

}  // namespace gpt2
