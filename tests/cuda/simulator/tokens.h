#pragma once

#include <cctype>
#include <string_view>

#include "tests/cuda/simulator/fault.h"

namespace frit::simulator {

/// Cuts PTX into words and single marks, without its comments.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { skip_space(); }

  bool done() const { return rest_.empty(); }
  std::string_view rest_of_statement() const { return rest_.substr(0, rest_.find(';')); }

  std::string_view peek() const {
    std::size_t length = 0;
    while (length < rest_.size() && is_in_word(rest_[length])) ++length;
    return rest_.substr(0, length == 0 ? 1 : length);
  }

  std::string_view next() {
    require(!done(), "the PTX ends too soon", CUDA_ERROR_INVALID_PTX);
    const std::string_view token = peek();
    rest_.remove_prefix(token.size());
    skip_space();
    return token;
  }

  bool accept(std::string_view token) { return peek() == token && !next().empty(); }

  void expect(std::string_view token) {
    if (!accept(token)) {
      throw Fault(CUDA_ERROR_INVALID_PTX, "expected `{}` at `{}`", token, rest_of_statement());
    }
  }

  void skip_past(std::string_view token) {
    while (next() != token) {
    }
  }

 private:
  static bool is_in_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_$%.-").find(c) != std::string_view::npos;
  }

  void skip_space() {
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
      if (!rest_.starts_with("//")) return;
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    }
  }

  std::string_view rest_;
};

}  // namespace frit::simulator
