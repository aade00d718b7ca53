#include "support/settings.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "support/error.h"
#include "support/text.h"

namespace frit {
namespace {

std::string normalize(std::string_view text) {
  std::string word(trim(text));
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word;
}

/// The bytes in a unit such as `m`, `mb` or `mib`; 0 if it is none.
double unit_bytes(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return 0;
  return std::pow(1024.0, static_cast<double>(power + 1));
}

}  // namespace

int parse_choice(std::string_view subject, std::string_view text, std::span<const Choice> choices) {
  const std::string word = normalize(text);
  std::string valid;
  for (const Choice& choice : choices) {
    if (word == choice.spelling) return choice.value;
    valid += fmt::format("{}{}", valid.empty() ? "" : ", ", choice.spelling);
  }
  fail("{}: '{}' is not valid; use one of {}", subject, text, valid);
}

std::optional<std::string> text_setting(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr || trim(text).empty()) return std::nullopt;
  return std::string(trim(text));
}

std::optional<int> choice_setting(const char* variable, std::span<const Choice> choices) {
  const auto text = text_setting(variable);
  if (!text) return std::nullopt;
  return parse_choice(variable, *text, choices);
}

std::optional<bool> flag_setting(const char* variable) {
  constexpr std::array<Choice, 8> choices = {
      {{"1", 1}, {"true", 1}, {"on", 1}, {"yes", 1}, {"0", 0}, {"false", 0}, {"off", 0}, {"no", 0}}};
  const auto value = choice_setting(variable, choices);
  if (!value) return std::nullopt;
  return *value != 0;
}

std::optional<int> count_setting(const char* variable, int most) {
  const auto text = text_setting(variable);
  if (!text) return std::nullopt;
  int count = 0;
  const auto [rest, error] = std::from_chars(text->data(), text->data() + text->size(), count);
  if (error != std::errc() || *rest != '\0' || count < 1 || count > most) {
    fail("{}: '{}' is not valid; use a number from 1 to {}", variable, *text, most);
  }
  return count;
}

std::optional<double> seconds_setting(const char* variable) {
  const auto text = text_setting(variable);
  if (!text) return std::nullopt;
  double seconds = 0;
  const auto [rest, error] = std::from_chars(text->data(), text->data() + text->size(), seconds);
  if (error != std::errc() || *rest != '\0' || !(seconds > 0)) {
    fail("{}: '{}' is not valid; use a number of seconds such as 30 or 0.5", variable, *text);
  }
  return seconds;
}

std::optional<std::int64_t> bytes_setting(const char* variable) {
  const auto text = text_setting(variable);
  if (!text) return std::nullopt;
  double number = 0;
  const auto [rest, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  const double unit = unit_bytes(normalize(rest));
  const bool in_range = number >= 0 && number * unit < 0x1p63;
  if (error != std::errc() || unit == 0 || !in_range) {
    fail("{}: '{}' is not valid; use a size such as 4096, 64M or 1.5GiB", variable, *text);
  }
  return static_cast<std::int64_t>(number * unit);
}

}  // namespace frit
