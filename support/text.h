#pragma once

#include <string>
#include <string_view>

namespace frit {

/// Without the white space at its ends.
inline std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

/// With U+FFFD for each byte that is no part of a character.
std::string as_utf8(std::string_view bytes);

/// A JSON string.
std::string quote(std::string_view text);

/// Three digits and an SI prefix, as `1.05 MB` or `12.0 us`.
std::string with_unit(double amount, std::string_view unit);

}  // namespace frit
