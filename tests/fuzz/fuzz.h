#pragma once

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace frit::fuzz {

/// Ends the run, and so makes libFuzzer keep the input, if a promise is broken.
inline void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %.*s\n", static_cast<int>(promise.size()), promise.data());
  std::abort();
}

/// The file or folder that a target may overwrite.
inline std::filesystem::path scratch_path() {
  const char* path = std::getenv("FRIT_FUZZ_PATH");
  require(path != nullptr, "FRIT_FUZZ_PATH is set");
  return path;
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  // A new file, since ext4 writes a truncated one to the disk when it is closed.
  std::filesystem::remove(path);
  require((std::ofstream(path, std::ios::binary) << bytes << std::flush).good(), "the input can be written");
}

}  // namespace frit::fuzz
