#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "devices/backend.h"
#include "devices/disk_cache.h"

namespace frit::devices {

/// One device's loaded kernels, over the disk cache. One thread at a time may use it.
class KernelCache {
 public:
  using Executables = std::vector<std::shared_ptr<const Executable>>;

  explicit KernelCache(Backend& backend);

  /// An executable for each of these distinct kernels. Those that are missing compile in parallel.
  Executables get(std::span<const ir::Kernel> kernels);

  void clear() { entries_.clear(); }

  /// Any thread may ask.
  std::int64_t compiles() const { return compiles_; }

 private:
  struct Entry {
    std::shared_ptr<const Executable> executable;
    std::uint64_t last_use = 0;
  };

  std::unique_ptr<Executable> build(const ir::Kernel& kernel);
  void evict();

  Backend& backend_;
  std::string key_prefix_;
  std::unique_ptr<DiskCache> disk_;
  std::unordered_map<ir::Kernel, Entry, ir::KernelHash> entries_;
  std::uint64_t clock_ = 0;
  std::atomic<std::int64_t> compiles_ = 0;
};

}  // namespace frit::devices
