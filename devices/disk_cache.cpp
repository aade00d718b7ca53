#include "devices/disk_cache.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "support/log.h"
#include "support/settings.h"

namespace frit::devices {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t default_max_bytes = std::int64_t{256} << 20;
constexpr std::size_t checksum_length = 8;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

std::string checksum(std::string_view bytes) {
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string key_header(std::string_view key) { return fmt::format("\n{}\n{}", key.size(), key); }

bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::unique_ptr<DiskCache> DiskCache::open(const fs::path& folder, std::int64_t max_bytes) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status = {};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    log_message(LogLevel::warning, "kernels are not cached: cannot create the folder {}", folder.string());
    return nullptr;
  }
  if (!is_private(status)) {
    log_message(LogLevel::warning, "the kernel cache {} is ignored: another user can write to it",
                folder.string());
    return nullptr;
  }
  return std::unique_ptr<DiskCache>(new DiskCache(folder, max_bytes));
}

std::unique_ptr<DiskCache> DiskCache::open_default() {
  const std::int64_t max_bytes = bytes_setting("FRIT_KERNEL_CACHE_SIZE").value_or(default_max_bytes);
  if (!flag_setting("FRIT_KERNEL_CACHE").value_or(true) || max_bytes == 0) return nullptr;
  fs::path root = text_setting("XDG_CACHE_HOME").value_or("");
  if (!root.is_absolute()) root = fs::path(text_setting("HOME").value_or("")) / ".cache";
  return root.is_absolute() ? open(root / "frit" / "kernels", max_bytes) : nullptr;
}

fs::path DiskCache::path_of(std::string_view key) const {
  return folder_ / fmt::format("{:016x}", std::hash<std::string_view>()(key));
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  const File file(std::fopen(path_of(key).c_str(), "rbe"));
  struct stat status = {};
  // Each file is checked too, since the folder could have been swapped since it was opened.
  if (!file || fstat(fileno(file.get()), &status) != 0 || !is_private(status) ||
      status.st_size > max_bytes_) {
    return std::nullopt;
  }
  std::string entry(status.st_size, '\0');
  if (std::fread(entry.data(), 1, entry.size(), file.get()) != entry.size() ||
      entry.size() < checksum_length) {
    return std::nullopt;
  }
  const std::string_view body = std::string_view(entry).substr(checksum_length);
  const std::string header = key_header(key);
  if (!entry.starts_with(checksum(body)) || !body.starts_with(header)) return std::nullopt;
  futimens(fileno(file.get()), nullptr);  // Pruning goes by the last use.
  return std::string(body.substr(header.size()));
}

void DiskCache::store(std::string_view key, std::string_view code) {
  const std::string body = key_header(key).append(code);
  const std::string entry = checksum(body) + body;
  std::string temporary = folder_ / "new-XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return;
  const auto size = static_cast<std::int64_t>(entry.size());
  const bool is_whole = write(descriptor, entry.data(), entry.size()) == size;
  if (close(descriptor) != 0 || !is_whole || std::rename(temporary.c_str(), path_of(key).c_str()) != 0) {
    unlink(temporary.c_str());
    return;
  }
  if (bytes_until_prune_.fetch_sub(size) < size) {
    bytes_until_prune_ = max_bytes_ / 8;
    prune();
  }
}

// Leaves room for what is written before the next pruning.
void DiskCache::prune() const {
  struct Entry {
    std::pair<std::int64_t, std::int64_t> used;
    std::int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    struct stat status = {};
    if (lstat(file->path().c_str(), &status) != 0) continue;
    entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size, file->path()});
    total += status.st_size;
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (auto oldest = entries.begin(); total > max_bytes_ - (max_bytes_ / 8); ++oldest) {
    unlink(oldest->path.c_str());
    total -= oldest->bytes;
  }
}

}  // namespace frit::devices
