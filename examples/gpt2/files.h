#pragma once

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/ranges.h>
#include <nlohmann/json_fwd.hpp>

namespace gpt2 {

using Path = std::filesystem::path;

/// A file of the model is missing or damaged. The message starts with its path.
class FileError : public std::runtime_error {
 public:
  template <class... Arguments>
  FileError(const Path& path, fmt::format_string<Arguments...> problem, Arguments&&... arguments)
      : std::runtime_error(path.string() + ": " +
                           fmt::format(problem, std::forward<Arguments>(arguments)...)) {}
};

/// Opens a regular file for binary reading. An empty file and a Git LFS pointer are errors.
std::ifstream open_file(const Path& path);

/// A whole UTF-8 text file, without its byte order mark if it has one.
std::string read_text(const Path& path);

/// Parses text from `path` that must be a JSON object.
nlohmann::json parse_object(std::string_view text, const Path& path);

}  // namespace gpt2
