#include "examples/gpt2/files.h"

#include <cerrno>
#include <cstring>
#include <iterator>

#include <nlohmann/json.hpp>

namespace gpt2 {

std::ifstream open_file(const Path& path) {
  if (!exists(path)) throw FileError(path, "no such file");
  if (!is_regular_file(path)) throw FileError(path, "not a regular file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw FileError(path, "cannot be opened: {}", std::strerror(errno));
  if (file_size(path) == 0) throw FileError(path, "the file is empty");

  constexpr std::string_view lfs_pointer = "version https://git-lfs";
  std::string start(lfs_pointer.size(), '\0');
  file.read(start.data(), std::ssize(start));
  if (start == lfs_pointer) throw FileError(path, "this is only a Git LFS pointer; run `git lfs pull`");
  file.clear();
  file.seekg(0);
  return file;
}

std::string read_text(const Path& path) {
  std::ifstream file = open_file(path);
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos) throw FileError(path, "not UTF-8 text: it is UTF-16, or damaged");
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

nlohmann::json parse_object(std::string_view text, const Path& path) {
  nlohmann::json value;
  try {
    value = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw FileError(path, "invalid JSON: {:.200}", message.substr(message.find("] ") + 2));
  }
  if (!value.is_object()) throw FileError(path, "expected a JSON object, and found {}", value.type_name());
  return value;
}

}  // namespace gpt2
