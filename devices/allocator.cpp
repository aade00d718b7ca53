#include "devices/allocator.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"
#include "support/error.h"
#include "support/failure_injection.h"

namespace frit::devices {
namespace {

constexpr std::int64_t smallest_block = 256;
constexpr std::int64_t always_kept_bytes = std::int64_t{256} << 20;

std::int64_t size_class(std::int64_t bytes) {
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 16);
  return round_up(std::max<std::int64_t>(bytes, 1), std::max(step, smallest_block));
}

}  // namespace

Buffer::~Buffer() {
  if (data_ != nullptr) owner_->take_back(*this);
}

Allocator::Allocator(MemorySource& source, std::int64_t capacity) : first_source_(source) {
  eras_.try_emplace(era_);
  stats_.bytes_limit = capacity;
  stats_.bytes_reservable_limit = capacity;
}

Buffer Allocator::allocate(std::int64_t bytes, Rail rail) {
  const std::scoped_lock lock(mutex_);
  return take(bytes, 0, rail);
}

Buffer Allocator::allocate_scratch(std::int64_t bytes, Rail rail) {
  const std::scoped_lock lock(mutex_);
  std::int64_t& shared = scratch_bytes_[rail];
  if (is_pooled(shared, rail)) {
    if (bytes <= shared) return take(bytes, shared, rail);
    if (!is_pooled(size_class(bytes), rail)) unreserve(reuse(shared, rail), shared, era_);
  }
  Buffer buffer = take(bytes, 0, rail);
  shared = buffer.bytes_;
  return buffer;
}

/// From a block of its own class, or from a pooled one of `block_bytes` if that is more.
Buffer Allocator::take(std::int64_t bytes, std::int64_t block_bytes, Rail rail) {
  const std::int64_t room = stats_.bytes_limit - stats_.bytes_in_use;
  // The last block under the limit may be smaller than its class.
  const std::int64_t rounded = bytes <= room ? std::min(size_class(bytes), room) : 0;
  const std::int64_t spare = std::max<std::int64_t>(block_bytes - rounded, 0);
  const bool fits = rounded > 0 && !is_failure_injected(FailureSite::allocation);
  void* data = fits ? reuse(rounded + spare, rail) : nullptr;
  if (data == nullptr && fits) data = reserve(rounded);
  if (data == nullptr) {
    ++stats_.num_refusals;
    throw OutOfMemory(fmt::format("out of memory: cannot allocate {} bytes, with {} in use and a limit of {}",
                                  bytes, stats_.bytes_in_use, stats_.bytes_limit),
                      bytes > stats_.bytes_limit);
  }
  ++stats_.num_allocs;
  stats_.pool_bytes += spare;
  stats_.bytes_in_use += rounded;
  stats_.peak_bytes_in_use = std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
  most_ever_in_use_ = std::max(most_ever_in_use_, stats_.bytes_in_use);
  stats_.largest_alloc_size = std::max(stats_.largest_alloc_size, bytes);
  return {*this, data, rounded, spare, rail, era_};
}

bool Allocator::is_pooled(std::int64_t bytes, Rail rail) const {
  const auto found = pool_.find(bytes);
  return found != pool_.end() && !found->second.blocks[rail].empty();
}

void* Allocator::reuse(std::int64_t bytes, Rail rail) {
  const auto found = pool_.find(bytes);
  if (found == pool_.end()) return nullptr;
  auto& of_rails = found->second.blocks;
  std::vector<void*>* blocks = &of_rails[rail];
  if (blocks->empty() && stats_.pool_bytes > pool_limit_beside(bytes)) {
    blocks = &*std::ranges::max_element(of_rails, {}, &std::vector<void*>::size);
  }
  if (blocks->empty()) return nullptr;
  void* data = blocks->back();
  blocks->pop_back();
  stats_.pool_bytes -= bytes;
  return data;
}

/// How much the pool may keep when `bytes` more are reserved.
std::int64_t Allocator::pool_limit_beside(std::int64_t bytes) const {
  // Sizes that keep changing would otherwise leave a free block in every class.
  const std::int64_t worth_keeping = std::max(always_kept_bytes, most_ever_in_use_);
  return std::min(worth_keeping, stats_.bytes_limit - stats_.bytes_in_use - bytes);
}

void* Allocator::reserve(std::int64_t bytes) {
  shrink_pool(pool_limit_beside(bytes));
  Era& era = eras_.at(era_);
  void* data = source_of(era).reserve(bytes);
  if (data == nullptr) {
    shrink_pool(0);
    data = source_of(era).reserve(bytes);
  }
  if (data != nullptr) {
    ++era.blocks;
    stats_.bytes_reserved += bytes;
    stats_.peak_bytes_reserved = std::max(stats_.peak_bytes_reserved, stats_.bytes_reserved);
  }
  return data;
}

void Allocator::unreserve(void* data, std::int64_t bytes, int era) noexcept {
  Era& origin = eras_.find(era)->second;
  source_of(origin).unreserve(data, bytes);
  if (--origin.blocks == 0 && era != era_) eras_.erase(era);
  stats_.bytes_reserved -= bytes;
}

void Allocator::take_back(const Buffer& buffer) noexcept {
  const std::scoped_lock lock(mutex_);
  const std::int64_t bytes = buffer.bytes_ + buffer.spare_bytes_;
  stats_.bytes_in_use -= buffer.bytes_;
  stats_.pool_bytes -= buffer.spare_bytes_;
  if (buffer.era_ != era_) return unreserve(buffer.data_, bytes, buffer.era_);
  try {
    SizeClass& size_class = pool_[bytes];
    size_class.blocks[buffer.rail_].push_back(buffer.data_);
    // Small plans do not keep a large block young.
    if (buffer.spare_bytes_ < buffer.bytes_) size_class.last_use = stats_.num_allocs;
    stats_.pool_bytes += bytes;
    stats_.peak_pool_bytes = std::max(stats_.peak_pool_bytes, stats_.pool_bytes);
  } catch (const std::bad_alloc&) {
    unreserve(buffer.data_, bytes, era_);
  }
}

void Allocator::shrink_pool(std::int64_t keep_bytes) {
  while (stats_.pool_bytes > keep_bytes && !pool_.empty()) {
    const auto oldest = std::min_element(pool_.begin(), pool_.end(), [](const auto& a, const auto& b) {
      return a.second.last_use < b.second.last_use;
    });
    for (const std::vector<void*>& blocks : oldest->second.blocks) {
      for (void* data : blocks) unreserve(data, oldest->first, era_);
      stats_.pool_bytes -= oldest->first * std::ssize(blocks);
    }
    pool_.erase(oldest);
  }
}

void Allocator::set_source(std::unique_ptr<MemorySource> source) {
  const std::scoped_lock lock(mutex_);
  shrink_pool(0);
  eras_[era_ + 1].source = std::move(source);
  if (eras_.at(era_).blocks == 0) eras_.erase(era_);
  ++era_;
}

void Allocator::trim() {
  const std::scoped_lock lock(mutex_);
  shrink_pool(0);
}

void Allocator::set_limit(std::int64_t bytes) {
  if (bytes < 0) fail("set_bytes_limit: the limit {} is negative", bytes);
  const std::scoped_lock lock(mutex_);
  stats_.bytes_limit = std::min(bytes, stats_.bytes_reservable_limit);
  shrink_pool(stats_.bytes_limit - stats_.bytes_in_use);
}

void Allocator::reset_peaks() {
  const std::scoped_lock lock(mutex_);
  stats_.peak_bytes_in_use = stats_.bytes_in_use;
  stats_.peak_bytes_reserved = stats_.bytes_reserved;
  stats_.peak_pool_bytes = stats_.pool_bytes;
}

AllocatorStats Allocator::stats() const {
  const std::scoped_lock lock(mutex_);
  AllocatorStats stats = stats_;
  for (const auto& [bytes, size_class] : pool_) {
    if (!std::ranges::all_of(size_class.blocks, &std::vector<void*>::empty)) {
      stats.largest_free_block_bytes = bytes;
    }
  }
  return stats;
}

}  // namespace frit::devices
