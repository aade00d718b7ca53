#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <frit/error.h>
#include <frit/introspection.h>

#include "devices/rails.h"

namespace frit::devices {

/// Where an allocator gets memory from.
class MemorySource {
 public:
  static constexpr std::int64_t alignment = 256;

  virtual ~MemorySource() = default;

  /// Null if the device has no room.
  virtual void* reserve(std::int64_t bytes) = 0;
  /// Queued work may still use the memory, and must not be disturbed.
  virtual void unreserve(void* data, std::int64_t bytes) noexcept = 0;
};

class OutOfMemory : public DeviceError {
 public:
  OutOfMemory(const std::string& message, bool exceeds_limit)
      : DeviceError(message), exceeds_limit_(exceeds_limit) {}

  /// Whether the request would fail even with nothing else in use.
  bool exceeds_limit() const { return exceeds_limit_; }

 private:
  bool exceeds_limit_;
};

class Allocator;

/// Owns a block of an allocator.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer();

  explicit operator bool() const { return data_ != nullptr; }
  void* data() const { return data_; }

 private:
  friend class Allocator;
  Buffer(Allocator& owner, void* data, std::int64_t bytes, std::int64_t spare_bytes, Rail rail, int era)
      : owner_(&owner), data_(data), bytes_(bytes), spare_bytes_(spare_bytes), rail_(rail), era_(era) {}

  void swap(Buffer& other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(spare_bytes_, other.spare_bytes_);
    std::swap(rail_, other.rail_);
    std::swap(era_, other.era_);
  }

  Allocator* owner_ = nullptr;
  void* data_ = nullptr;
  std::int64_t bytes_ = 0;
  std::int64_t spare_bytes_ = 0;  ///< The rest of the block, which still counts as pooled.
  Rail rail_ = 0;
  int era_ = 0;
};

/// A thread-safe caching allocator. Sizes are rounded up to classes a sixteenth of a power of two apart, and
/// a freed block is handed out again at once, the newest first, while it is still in cache. That is safe even
/// before the block's last kernel has run, because `Rails` puts its next use behind that kernel. So that this
/// does not tie independent rails together, a block goes back to the rail that asked for it, and another rail
/// takes it only when the pool may not grow.
class Allocator {
 public:
  static constexpr std::int64_t unlimited = std::int64_t{1} << 60;

  explicit Allocator(MemorySource& source, std::int64_t capacity = unlimited);
  ~Allocator() { trim(); }
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  /// Trims the pool before it throws `OutOfMemory`.
  Buffer allocate(std::int64_t bytes, Rail rail);
  /// The same for memory that comes back as soon as its plan is launched. A rail's plans share one block,
  /// which grows to the largest of them, where each would otherwise leave one of its own size in the pool.
  Buffer allocate_scratch(std::int64_t bytes, Rail rail);

  /// Takes its blocks from there from now on, or with null from its first source again.
  void set_source(std::unique_ptr<MemorySource> source);

  void trim();
  void set_limit(std::int64_t bytes);
  void reset_peaks();
  AllocatorStats stats() const;

 private:
  friend class Buffer;

  struct SizeClass {
    std::array<std::vector<void*>, max_rails> blocks;
    std::int64_t last_use = 0;
  };

  /// The time of one source.
  struct Era {
    std::unique_ptr<MemorySource> source;  ///< Null for the first.
    std::int64_t blocks = 0;
  };

  MemorySource& source_of(const Era& era) { return era.source ? *era.source : first_source_; }
  Buffer take(std::int64_t bytes, std::int64_t block_bytes, Rail rail);
  bool is_pooled(std::int64_t bytes, Rail rail) const;
  void* reuse(std::int64_t bytes, Rail rail);
  void* reserve(std::int64_t bytes);
  std::int64_t pool_limit_beside(std::int64_t bytes) const;
  void unreserve(void* data, std::int64_t bytes, int era) noexcept;
  void take_back(const Buffer& buffer) noexcept;
  void shrink_pool(std::int64_t keep_bytes);

  MemorySource& first_source_;
  mutable std::mutex mutex_;
  int era_ = 0;  ///< Of all the blocks in the pool.
  std::map<int, Era> eras_;
  std::map<std::int64_t, SizeClass> pool_;
  std::array<std::int64_t, max_rails> scratch_bytes_{};  ///< The class of each rail's block of scratch.
  std::int64_t most_ever_in_use_ = 0;                    ///< Unlike the peak in `stats_`, it is never reset.
  AllocatorStats stats_;
};

}  // namespace frit::devices
