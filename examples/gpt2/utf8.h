#pragma once

#include <string>
#include <string_view>

namespace gpt2 {

/// Turns a stream of bytes into valid UTF-8. A token may hold part of a character, so an unfinished one is
/// held back; bytes that can never be valid become U+FFFD.
class Utf8Stream {
 public:
  /// The text that these bytes complete.
  std::string append(std::string_view bytes);

  /// Ends the stream: U+FFFD if it stops inside a character.
  std::string finish();

 private:
  std::string unfinished_;
};

}  // namespace gpt2
