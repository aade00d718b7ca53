#include "streams/storage.h"

#include "support/error.h"
#include "support/process.h"

namespace frit {

detail::Storage& detail::Storage::checked(const TensorHandle& handle) {
  if (!handle) fail("the tensor is undefined: it was never given a value, or was moved from");
  return *of(handle);
}

std::int64_t TensorHandle::size_bytes() const { return detail::Storage::checked(*this).bytes; }
Device TensorHandle::device() const { return detail::Storage::checked(*this).pool->device(); }

void TensorHandle::retain() const noexcept {
  storage_->uses.fetch_add(detail::Storage::one_handle, std::memory_order_relaxed);
}

void TensorHandle::release() const noexcept {
  // After a fork, the pool's lock may belong to a thread that no longer exists.
  if (storage_->drop(detail::Storage::one_handle) && !is_forked_child()) {
    storage_->pool->recycle({&storage_, 1});
  }
}

namespace streams {

bool Promises::call_in() {
  if (!are_expected_) return false;
  const std::uint64_t made = made_;
  std::uint64_t called_in = called_in_;
  while (called_in < made && !called_in_.compare_exchange_weak(called_in, made)) {
  }
  return true;
}

Storage* StoragePool::take() {
  if (free_.empty()) {
    // Room for every record, so that `recycle` cannot fail.
    if (free_.capacity() <= records_.size()) free_.reserve((2 * records_.size()) + 1);
    records_.emplace_back().pool = this;
    return &records_.back();
  }
  Storage* storage = free_.back();
  free_.pop_back();
  return storage;
}

TensorHandle StoragePool::create(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  Storage* storage = take();
  storage->bytes = bytes;
  storage->uses.store(Storage::one_handle, std::memory_order_relaxed);
  return storage->adopt_handle();
}

void StoragePool::refill(std::vector<Storage*>& supply) {
  constexpr std::size_t count = 128;
  const std::scoped_lock lock(mutex_);
  if (free_.size() < count) {
    for (std::size_t i = 0; i < count; ++i) supply.push_back(take());
    return;
  }
  supply.insert(supply.end(), free_.end() - count, free_.end());
  free_.resize(free_.size() - count);
}

void StoragePool::recycle(std::span<Storage* const> storages) noexcept {
  for (Storage* storage : storages) {
    Contents& contents = storage->contents;
    if (storage->pinned) aliases_.remove(*storage);
    if (contents.buffer || contents.fault || contents.doubts || contents.derived || storage->pinned ||
        storage->is_plain.load(std::memory_order_relaxed)) {
      contents = {};
      storage->is_plain.store(false, std::memory_order_relaxed);
      storage->last_write.store({}, std::memory_order_relaxed);
    }
    storage->is_unsized = false;
    storage->pinned = false;
    storage->written = false;
    storage->promise = 0;
    storage->read_during.store(0, std::memory_order_relaxed);
    storage->written_during.store(0, std::memory_order_relaxed);
  }
  const std::scoped_lock lock(mutex_);
  free_.insert(free_.end(), storages.begin(), storages.end());
}

}  // namespace streams
}  // namespace frit
