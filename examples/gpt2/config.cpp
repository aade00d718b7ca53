#include "examples/gpt2/config.h"

#include <cmath>
#include <limits>

#include <frit/nn.h>
#include <nlohmann/json.hpp>

namespace gpt2 {
namespace {

/// Typed access to the settings. One that is null counts as absent.
class Settings {
 public:
  explicit Settings(const Path& path) : path_(path), values_(parse_object(read_text(path), path)) {}

  bool has(const char* name) const { return values_.contains(name) && !values_.at(name).is_null(); }

  std::int64_t integer(const char* name, std::int64_t least, std::int64_t most) const {
    if (!has(name)) throw FileError(path_, "`{}` is missing", name);
    const double value = get(name, 0.0, "a number");
    const bool in_range = value >= static_cast<double>(least) && value <= static_cast<double>(most);
    if (!in_range || value != std::floor(value)) {
      throw FileError(path_, "`{}` must be a whole number from {} to {}, and is {}", name, least, most,
                      value);
    }
    return static_cast<std::int64_t>(value);
  }

  std::int64_t size(const char* name) const { return integer(name, 1, std::numeric_limits<Token>::max()); }
  double number(const char* name, double fallback) const { return get(name, fallback, "a number"); }
  bool flag(const char* name, bool fallback) const { return get(name, fallback, "true or false"); }
  std::string text(const char* name, const std::string& fallback) const {
    return get(name, fallback, "a string");
  }

 private:
  template <class T>
  T get(const char* name, const T& fallback, std::string_view expected) const {
    try {
      return has(name) ? values_.at(name).get<T>() : fallback;
    } catch (const nlohmann::json::type_error&) {
      throw FileError(path_, "`{}` must be {}, and is of type {}", name, expected,
                      values_.at(name).type_name());
    }
  }

  Path path_;
  nlohmann::json values_;
};

auto activation_named(const std::string& name, const Path& path) {
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return &frit::gelu_tanh;
  if (name == "gelu") return &frit::gelu;
  if (name == "relu") return &frit::relu;
  throw FileError(path, "`activation_function` is '{}'; use gelu_new, gelu_pytorch_tanh, gelu or relu", name);
}

}  // namespace

Config read_config(const Path& path) {
  const Settings settings(path);
  if (const std::string type = settings.text("model_type", "gpt2"); type != "gpt2") {
    throw FileError(path, "`model_type` is '{}', and only gpt2 is supported", type);
  }
  const std::int64_t width = settings.size("n_embd");
  const std::int64_t vocabulary = settings.size("vocab_size");
  const auto token = [&](const char* name) -> std::optional<Token> {
    if (!settings.has(name)) return std::nullopt;
    return settings.integer(name, 0, std::numeric_limits<Token>::max());
  };
  Config config = {
      .layers = settings.size("n_layer"),
      .heads = settings.size("n_head"),
      .width = width,
      .hidden_width = settings.has("n_inner") ? settings.size("n_inner") : 4 * width,
      .context = settings.size("n_positions"),
      .vocabulary = vocabulary,
      .epsilon = settings.number("layer_norm_epsilon", 1e-5),
      .activation = activation_named(settings.text("activation_function", "gelu_new"), path),
      .scale_by_head_width = settings.flag("scale_attn_weights", true),
      .scale_by_layer = settings.flag("scale_attn_by_inverse_layer_idx", false),
      .tied_embeddings = settings.flag("tie_word_embeddings", true),
      .start_token = token("bos_token_id"),
      .end_token = token("eos_token_id"),
  };
  // A model with a vocabulary of its own often keeps GPT-2's 50256 here, although it has no such token.
  if (config.start_token >= vocabulary) config.start_token.reset();
  if (width % config.heads != 0) {
    throw FileError(path, "`n_embd` ({}) is not a multiple of `n_head` ({})", width, config.heads);
  }
  if (config.epsilon < 0) throw FileError(path, "`layer_norm_epsilon` ({}) is negative", config.epsilon);
  return config;
}

}  // namespace gpt2
