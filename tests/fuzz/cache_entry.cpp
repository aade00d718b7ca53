// Whatever a cache entry's file holds, it is a miss unless `store` would have written exactly that.

#include <sstream>

#include <fmt/core.h>
#include <zlib.h>

#include "devices/disk_cache.h"
#include "tests/fuzz/fuzz.h"

namespace frit::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view key = "key\n1";

std::string read_file(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

struct Cache {
  Cache() {
    cache->store(key, "");
    entry = fs::directory_iterator(scratch_path())->path();
  }

  void check(std::string_view contents) const {
    write_file(entry, contents);
    fs::permissions(entry, fs::perms::owner_read | fs::perms::owner_write);
    const std::optional<std::string> code = cache->find(key);
    if (!code) return;
    fs::remove(entry);
    cache->store(key, *code);
    require(read_file(entry) == contents, "a hit is an entry that was stored");
  }

  std::unique_ptr<devices::DiskCache> cache = devices::DiskCache::open(scratch_path(), 1 << 20);
  fs::path entry;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Cache cache;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  cache.check(bytes);
  // No mutation would find the checksum by itself.
  cache.check(fmt::format("{:08x}{}", crc32_z(0, data, size), bytes));
  return 0;
}

}  // namespace frit::fuzz
