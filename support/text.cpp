#include "support/text.h"

#include <array>

#include <fmt/core.h>

namespace frit {

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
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
