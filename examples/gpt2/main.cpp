// Continues a prompt with a GPT-2 model from a Hugging Face folder, always taking the likeliest token.

#include <algorithm>
#include <chrono>
#include <iostream>

#include <CLI/CLI.hpp>
#include <frit/introspection.h>

#include "examples/gpt2/model.h"
#include "examples/gpt2/tokenizer.h"
#include "examples/gpt2/utf8.h"
#include "examples/program.h"

namespace gpt2 {
namespace {

struct Options {
  Path model;
  std::string prompt;
  int tokens = 32;
  std::string device = "cpu";
  bool ids = false;
};

std::vector<Token> encode_prompt(const std::string& prompt, const Tokenizer& tokenizer,
                                 const Config& config) {
  std::vector<Token> tokens = tokenizer.encode(prompt);
  if (std::ssize(tokens) > config.context) {
    throw std::invalid_argument(fmt::format("the prompt has {} tokens, but the model's context holds {}",
                                            tokens.size(), config.context));
  }
  if (!tokens.empty()) return tokens;
  // The model then writes a document from its start.
  if (!config.start_token) {
    throw std::invalid_argument("the prompt is empty, and the model has no start token");
  }
  return {*config.start_token};
}

void generate(const Options& options) {
  const frit::Device device = frit::Device::parse(options.device);
  if (!is_directory(options.model)) throw FileError(options.model, "no such folder");
  const Config config = read_config(options.model / "config.json");
  const Tokenizer tokenizer(options.model, config);
  std::vector<Token> unseen = encode_prompt(options.prompt, tokenizer, config);
  const Model model(options.model / "model.safetensors", config, device);

  // The last token is only printed, so it needs no place in the context.
  const std::int64_t wanted = std::min<std::int64_t>(options.tokens, config.context - std::ssize(unseen) + 1);
  KeyValueCache cache = model.new_cache(std::ssize(unseen) + wanted - 1);
  Utf8Stream text;
  std::cout << (options.ids ? fmt::format("{}", fmt::join(unseen, " ")) : options.prompt);
  frit::program::flush_output();

  const auto start = std::chrono::steady_clock::now();
  std::int64_t count = 0;
  bool ended = false;
  for (; count < wanted && !ended; ++count) {
    const Token token = model.predict(unseen, cache);
    unseen = {token};
    ended = token == config.end_token;
    if (options.ids) {
      std::cout << ' ' << token;
    } else if (!ended) {
      std::cout << text.append(tokenizer.decode(token));
    }
    frit::program::flush_output();
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << text.finish() << '\n';
  frit::program::flush_output();

  if (ended) std::cerr << "stopped at the end-of-text token\n";
  if (!ended && count < options.tokens) {
    std::cerr << "stopped at the context limit of " << config.context << '\n';
  }
  std::cerr << fmt::format("{} tokens in {:.2f} s: {:.1f} tokens per second, {} compiles\n", count,
                           elapsed.count(), static_cast<double>(count) / elapsed.count(),
                           frit::stats(device).compiles);
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Continues a prompt with GPT-2, greedily", "frit-gpt2");
  app.add_option("--model", options.model,
                 "A folder with config.json, model.safetensors, vocab.json and merges.txt")
      ->required();
  app.add_option("--prompt", options.prompt, "The text to continue");
  app.add_option("--tokens", options.tokens, "The most tokens to add")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()))
      ->capture_default_str();
  app.add_option("--device", options.device, "cpu, cuda, cuda:1 or gpu")->capture_default_str();
  app.add_flag("--ids", options.ids, "Print token ids, not text");
  CLI11_PARSE(app, argc, argv);
  generate(options);
  return 0;
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) {
  return frit::program::run("frit-gpt2", [&] { return gpt2::run(argc, argv); });
}
