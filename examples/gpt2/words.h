#pragma once

#include <string_view>
#include <vector>

namespace gpt2 {

/// Splits text as GPT-2 does before it merges bytes: into English contractions, runs of letters, of digits or
/// of other signs (each with the space before it), and white space. Throws `std::invalid_argument` unless it
/// is UTF-8.
std::vector<std::string_view> split_words(std::string_view text);

}  // namespace gpt2
