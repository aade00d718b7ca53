#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace frit::devices {

/// Compiled kernels on disk, shared by the user's processes. It is disposable: any fault is a miss.
/// Thread-safe.
///
/// An entry is a file named by a hash of its key. It holds a CRC-32 of the rest, the whole key, and the code.
class DiskCache {
 public:
  /// Null, with a warning, if the folder cannot be used or if another user could put code in it.
  static std::unique_ptr<DiskCache> open(const std::filesystem::path& folder, std::int64_t max_bytes);

  /// The cache that the settings ask for, or null.
  static std::unique_ptr<DiskCache> open_default();

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view code);

 private:
  DiskCache(std::filesystem::path folder, std::int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::filesystem::path path_of(std::string_view key) const;
  void prune() const;

  std::filesystem::path folder_;
  std::int64_t max_bytes_;
  std::atomic<std::int64_t> bytes_until_prune_ = 0;
};

}  // namespace frit::devices
