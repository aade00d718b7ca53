#include "examples/gpt2/words.h"

#include <memory>
#include <stdexcept>

#include <fmt/format.h>
#include <pcre2.h>

namespace gpt2 {
namespace {

// Every character matches one of the alternatives, so the matches tile the text.
constexpr std::string_view word_pattern =
    R"('(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\p{WSpace}\p{L}\p{N}]+|\p{WSpace}+(?!\P{WSpace})|\p{WSpace}+)";

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

std::vector<std::string_view> split_words(std::string_view text) {
  int status = 0;
  PCRE2_SIZE position = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(code_units(word_pattern), word_pattern.size(), PCRE2_UTF | PCRE2_ANCHORED, &status,
                    &position, nullptr),
      pcre2_code_free);
  if (!pattern) throw std::runtime_error(fmt::format("PCRE2 rejects the word pattern with error {}", status));
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();

  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    // The first match validates the whole text.
    const std::uint32_t options = start == 0 ? 0 : PCRE2_NO_UTF_CHECK;
    status = pcre2_match(pattern.get(), code_units(text), text.size(), start, options, match.get(), nullptr);
    if (status <= PCRE2_ERROR_UTF8_ERR1 && status >= PCRE2_ERROR_UTF8_ERR21) {
      throw std::invalid_argument("the prompt is not valid UTF-8");
    }
    if (status < 0) throw std::runtime_error(fmt::format("PCRE2 cannot split the prompt: error {}", status));
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

}  // namespace gpt2
