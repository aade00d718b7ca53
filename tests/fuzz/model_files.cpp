// Replaces one file of a sound GPT-2 folder. Reading it must work, or give a `FileError`.

#include "examples/gpt2/safetensors.h"
#include "examples/gpt2/tokenizer.h"
#include "examples/gpt2/utf8.h"
#include "tests/fuzz/fuzz.h"

namespace frit::fuzz {
namespace {

void read_weights(const gpt2::Path& path) {
  gpt2::Safetensors file(path);
  file.load("weight", {2, 3}, Device::cpu()).read();
}

void read_tokenizer(const gpt2::Path& folder) {
  static const gpt2::Config config = gpt2::read_config(folder / "config.json");
  const gpt2::Tokenizer tokenizer(folder, config);
  constexpr std::string_view text = "the café's aaaa 12  ##";
  gpt2::Utf8Stream stream;
  std::string decoded;
  for (const gpt2::Token token : tokenizer.encode(text)) {
    require(token >= 0 && token < config.vocabulary, "a token is in the vocabulary");
    decoded += stream.append(tokenizer.decode(token));
  }
  require(decoded == text, "decoding undoes encoding");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const gpt2::Path path = scratch_path();
  write_file(path, {reinterpret_cast<const char*>(data), size});
  try {
    if (path.filename() == "config.json") {
      gpt2::read_config(path);
    } else if (path.filename() == "model.safetensors") {
      read_weights(path);
    } else {
      read_tokenizer(path.parent_path());
    }
  } catch (const gpt2::FileError& error) {
    require(std::string_view(error.what()).starts_with(path.parent_path().native()), "an error names a file");
  }
  return 0;
}

}  // namespace frit::fuzz
