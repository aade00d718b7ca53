#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Reads settings from the environment as people type them: case and surrounding spaces do not matter, and an
// empty value counts as unset. A bad value throws `InvalidArgument` with the variable and what it accepts.

namespace frit {

struct Choice {
  std::string_view spelling;
  int value;
};

/// `subject` names the variable or function in the error.
int parse_choice(std::string_view subject, std::string_view text, std::span<const Choice> choices);

std::optional<std::string> text_setting(const char* variable);
std::optional<int> choice_setting(const char* variable, std::span<const Choice> choices);
std::optional<bool> flag_setting(const char* variable);

/// A whole number from 1 to `most`.
std::optional<int> count_setting(const char* variable, int most);

/// A positive number of seconds, as `30` or `0.5`.
std::optional<double> seconds_setting(const char* variable);

/// A count of bytes, with an optional binary unit: `4096`, `64M`, `1.5 GiB`.
std::optional<std::int64_t> bytes_setting(const char* variable);

}  // namespace frit
