#include "examples/gpt2/utf8.h"

#include <utility>

namespace gpt2 {
namespace {

constexpr const char* replacement = "\uFFFD";

/// The bytes in a character that starts with this one; 0 if none does.
std::size_t length_from(unsigned char lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead < 0xE0) return 2;
  return lead < 0xF0 ? 3 : 4;
}

bool continues(std::string_view start, unsigned char next) {
  if (next < 0x80 || next > 0xBF) return false;
  // The second byte rules out overlong forms, surrogates, and anything past U+10FFFF.
  if (start == "\xE0") return next >= 0xA0;
  if (start == "\xED") return next < 0xA0;
  if (start == "\xF0") return next >= 0x90;
  if (start == "\xF4") return next < 0x90;
  return true;
}

}  // namespace

std::string Utf8Stream::append(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!continues(unfinished_, byte)) text += finish();
    unfinished_ += byte;
    const std::size_t length = length_from(unfinished_[0]);
    if (length == 0) text += finish();
    if (length == unfinished_.size()) text += std::exchange(unfinished_, {});
  }
  return text;
}

std::string Utf8Stream::finish() { return std::exchange(unfinished_, {}).empty() ? "" : replacement; }

}  // namespace gpt2
