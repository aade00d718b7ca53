#include "support/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <fmt/core.h>

namespace frit {

namespace {

/// The bytes of the UTF-8 character that the text starts with; 0 if it starts with none.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (std::countl_one(next) != 1) return 0;
    code = (code << 6) | (next & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

std::string as_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    text += length > 0 ? bytes.substr(0, length) : "\uFFFD";
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : as_utf8(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += static_cast<unsigned char>(c) < ' ' ? fmt::format("\\u{:04x}", c) : std::string(1, c);
  }
  return quoted + '"';
}

std::string with_unit(double amount, std::string_view unit) {
  constexpr std::array<std::string_view, 9> prefixes = {"n", "u", "m", "", "k", "M", "G", "T", "P"};
  std::size_t prefix = 3;
  for (; amount > 0 && amount < 1 && prefix > 0; --prefix) amount *= 1000;
  for (; amount >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  return fmt::format("{:.3g} {}{}", amount, prefixes[prefix], unit);
}

}  // namespace frit
