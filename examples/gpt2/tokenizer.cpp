#include "examples/gpt2/tokenizer.h"

#include <algorithm>
#include <sstream>
#include <unordered_set>

#include <nlohmann/json.hpp>

#include "examples/gpt2/words.h"

namespace gpt2 {
namespace {

/// The files spell each byte as a visible character: its own Latin-1 one, or else the next free one from
/// U+0100.
std::array<std::string, 256> make_alphabet() {
  std::array<std::string, 256> alphabet;
  int next_free = 0x100;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int point = visible ? byte : next_free++;
    alphabet[byte] = point < 0x80 ? std::string{static_cast<char>(point)}
                                  : std::string{static_cast<char>(0xC0 | (point >> 6)),
                                                static_cast<char>(0x80 | (point & 0x3F))};
  }
  return alphabet;
}

/// The bytes that a spelling stands for. Characters outside the alphabet stand for themselves.
std::string unspell(std::string_view spelling, const std::unordered_map<std::string_view, char>& byte_of) {
  std::string bytes;
  while (!spelling.empty()) {
    const auto letter = byte_of.find(spelling.substr(0, 2));
    const bool two_bytes = letter != byte_of.end() && letter->first.size() == 2;
    bytes += two_bytes ? letter->second : spelling[0];
    spelling.remove_prefix(two_bytes ? 2 : 1);
  }
  return bytes;
}

bool looks_special(std::string_view spelling) {
  return (spelling.starts_with('<') && spelling.ends_with('>')) ||
         (spelling.starts_with('[') && spelling.ends_with(']'));
}

}  // namespace

Tokenizer::Tokenizer(const Path& folder, const Config& config) : end_token_(config.end_token) {
  read_merges(folder / "merges.txt", read_vocabulary(folder / "vocab.json", config));
}

Tokenizer::Spellings Tokenizer::read_vocabulary(const Path& path, const Config& config) {
  const std::array<std::string, 256> alphabet = make_alphabet();
  std::unordered_map<std::string_view, char> byte_of;
  for (int byte = 0; byte < 256; ++byte) byte_of[alphabet[byte]] = static_cast<char>(byte);

  Spellings spellings;
  const nlohmann::json entries = parse_object(read_text(path), path);
  for (const auto& [spelling, id] : entries.items()) {
    if (!id.is_number_unsigned() ||
        id.get<std::uint64_t>() >= static_cast<std::uint64_t>(config.vocabulary)) {
      throw FileError(path, "the id of '{}' must be a whole number below {}, the `vocab_size` in config.json",
                      spelling, config.vocabulary);
    }
    const auto token = id.get<Token>();
    if (!bytes_.emplace(token, unspell(spelling, byte_of)).second) {
      throw FileError(path, "'{}' shares its id, {}, with another token", spelling, token);
    }
    spellings.emplace(spelling, token);
  }
  for (int byte = 0; byte < 256; ++byte) {
    const auto found = spellings.find(alphabet[byte]);
    if (found == spellings.end()) throw FileError(path, "byte {} ('{}') has no token", byte, alphabet[byte]);
    byte_tokens_[byte] = found->second;
  }
  return spellings;
}

void Tokenizer::read_merges(const Path& path, const Spellings& spellings) {
  std::unordered_set<Token> reachable(byte_tokens_.begin(), byte_tokens_.end());
  std::string text = read_text(path);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream fields(line);
    const std::vector<std::string> parts(std::istream_iterator<std::string>(fields), {});
    if (parts.empty() || parts[0] == "#version:") continue;
    if (parts.size() != 2) {
      throw FileError(path, "line {}: expected 2 tokens, and found {}", number, parts.size());
    }
    const auto token = [&](const std::string& spelling) {
      if (!spellings.contains(spelling)) {
        throw FileError(path, "line {}: '{}' is not in vocab.json", number, spelling);
      }
      return spellings.at(spelling);
    };
    const std::pair pair{token(parts[0]), token(parts[1])};
    const Token result = token(parts[0] + parts[1]);
    merges_.emplace(pair, Merge{.rank = number, .result = result});
    reachable.insert(result);
  }
  // With lines missing, the file would still parse, and quietly give other tokens.
  for (const auto& [spelling, token] : spellings) {
    if (!reachable.contains(token) && token != end_token_ && !looks_special(spelling)) {
      throw FileError(path, "lines are missing: none makes '{}', which is in vocab.json", spelling);
    }
  }
}

std::vector<Token> Tokenizer::encode_word(std::string_view word) const {
  std::vector<Token> tokens;
  for (const unsigned char byte : word) tokens.push_back(byte_tokens_[byte]);
  while (true) {
    auto best = merges_.end();
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      const auto found = merges_.find({tokens[i - 1], tokens[i]});
      if (found != merges_.end() && (best == merges_.end() || found->second.rank < best->second.rank)) {
        best = found;
      }
    }
    if (best == merges_.end()) return tokens;

    std::vector<Token> merged;
    for (const Token token : tokens) {
      if (!merged.empty() && std::pair(merged.back(), token) == best->first) {
        merged.back() = best->second.result;
      } else {
        merged.push_back(token);
      }
    }
    tokens = std::move(merged);
  }
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  const std::string_view end_spelling = end_token_ ? decode(*end_token_) : "";
  std::vector<Token> tokens;
  while (true) {
    const std::size_t end = end_spelling.empty() ? std::string_view::npos : text.find(end_spelling);
    for (const std::string_view word : split_words(text.substr(0, end))) {
      std::ranges::copy(encode_word(word), std::back_inserter(tokens));
    }
    if (end == std::string_view::npos) return tokens;
    tokens.push_back(*end_token_);
    text.remove_prefix(end + end_spelling.size());
  }
}

std::string_view Tokenizer::decode(Token token) const {
  const auto found = bytes_.find(token);
  return found == bytes_.end() ? std::string_view() : found->second;
}

}  // namespace gpt2
