#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <frit/device.h>
#include <frit/tensor_handle.h>

#include "devices/allocator.h"
#include "ir/interleaving.h"
#include "streams/aliases.h"

namespace frit::detail {
class FusionServer;
}

namespace frit::streams {

/// Why an op failed. Every storage that depends on the op shares it.
struct Fault {
  std::string message;
  bool lacks_memory = false;
  bool reported = false;
};

/// What came of one op's check of its indices, once the host has read that.
struct Verdict {
  std::uint64_t number = 0;  ///< In the order of the checks.
  bool is_known = false;
  std::shared_ptr<Fault> fault;
};

/// The checks that a value depends on, and that were not known to have passed. In order, and never empty.
struct Doubts : std::enable_shared_from_this<Doubts> {
  std::vector<std::shared_ptr<const Verdict>> verdicts;
};

/// What a storage holds. Only the thread that is doing the server's work touches it.
struct Contents {
  devices::Buffer buffer;
  std::shared_ptr<void> adopted;  ///< The user's memory, in place of a buffer.
  std::shared_ptr<Fault> fault;
  std::shared_ptr<const Doubts> doubts;
  std::shared_ptr<void> derived;  ///< What the server has made from the value. Any write drops it.
  std::optional<ir::Interleaving> interleaving;
  bool is_exposed = false;             ///< The user has its address, and may write there unseen.
  devices::Stretch last_use;           ///< On a GPU. It follows all the other uses,
  bool has_readers_elsewhere = false;  ///< unless other rails have read it since the last write.

  /// Null until a value has to be kept.
  void* data() const { return adopted ? adopted.get() : buffer.data(); }
};

class StoragePool;

}  // namespace frit::streams

namespace frit::detail {

/// What a `TensorHandle` refers to.
///
/// One atomic word counts all that needs the storage: handles, the claims of open windows, and closed windows
/// that have not run. Claims act as a reader-writer lock among streams, and a window that closes while its
/// claim is the only use knows that the storage dies in it.
struct Storage {
  static constexpr std::uint64_t one_handle = 1;
  static constexpr std::uint64_t one_claim = one_handle << 28;
  static constexpr std::uint64_t exclusive = one_claim << 15;
  static constexpr std::uint64_t one_batch = exclusive << 1;
  static constexpr std::uint64_t handle_bits = one_claim - 1;
  static constexpr std::uint64_t claim_bits = exclusive - one_claim;

  static Storage* of(const TensorHandle& handle) { return handle.storage_; }

  /// Throws `InvalidArgument` for a null handle.
  static Storage& checked(const TensorHandle& handle);

  /// Wraps a handle count that `uses` includes already.
  TensorHandle adopt_handle() {
    TensorHandle handle;
    handle.storage_ = this;
    return handle;
  }

  bool has_handle() const { return (uses.load(std::memory_order_relaxed) & handle_bits) != 0; }

  /// Its bytes, up to more than any device has, so that a sum over a window's slots cannot overflow.
  std::int64_t weight() const { return std::min(bytes, std::int64_t{1} << 46); }

  /// Whether it was made with no size, and nothing has come to depend on the one that it has now.
  bool may_grow() const {
    return is_unsized && uses.load(std::memory_order_acquire) < one_claim && !written && !contents.buffer;
  }

  /// Says what the contents are now to the threads that may not look at them.
  void publish() {
    is_plain.store(contents.data() != nullptr && !contents.fault && !contents.interleaving,
                   std::memory_order_release);
  }

  /// Takes `amount` from `uses`, and returns whether that was the last.
  bool drop(std::uint64_t amount) { return uses.fetch_sub(amount, std::memory_order_acq_rel) == amount; }

  std::atomic<std::uint64_t> uses = 0;
  std::atomic<std::uint32_t> slot_hint = 0;  ///< Its slot in the window that claimed it last.
  // These two change only under an exclusive claim.
  bool pinned = false;
  bool written = false;  ///< Whether it will have memory once the closed windows have run.
  std::atomic<bool> may_have_alias = false;
  bool is_unsized = false;
  /// Whether it has a value that can be read where it lies. Only a write can make it false.
  std::atomic<bool> is_plain = false;
  std::atomic<std::uint32_t> open_writes = 0;  ///< The closed windows and the loans that may write it.
  std::atomic<devices::Stretch> last_write;    ///< On a GPU.
  std::int64_t bytes = 0;
  std::uint64_t promise = 0;  ///< Its number among the device's `Promises`, if it is one.
  streams::StoragePool* pool = nullptr;
  streams::Contents contents;
  std::uintptr_t address = 0;  ///< Where it is pinned, once it has memory. The pool's `Aliases` guard it.
  /// The newest capture that had begun when work outside any capture last read it, and last wrote it.
  std::atomic<std::uint32_t> read_during = 0;
  std::atomic<std::uint32_t> written_during = 0;
};

}  // namespace frit::detail

namespace frit::streams {

using detail::Storage;

/// A storage that an op or a task is about to touch.
struct Use {
  Storage* storage = nullptr;
  bool writes = false;
};

/// The results of a device's collectives that no op has asked for yet. The first op that does ends its
/// window, so that the ops before it run while the value is on its way, and calls in all the promises, which
/// starts the collectives that were waiting for company. Neither depends on timing. Thread-safe.
class Promises {
 public:
  /// Says that the device has joined a group.
  void expect() { are_expected_ = true; }
  /// For a storage that no other thread has a handle to.
  void make(Storage& storage) { storage.promise = ++made_; }
  bool is_open(const Storage& storage) const {
    return storage.promise > called_in_.load(std::memory_order_relaxed);
  }
  /// Closes those that have been made. Returns whether a group has to hear of it.
  bool call_in();

 private:
  std::atomic<bool> are_expected_ = false;
  std::atomic<std::uint64_t> made_ = 0;
  std::atomic<std::uint64_t> called_in_ = 0;
};

/// Recycles one device's storage records, so that registering an op never calls the heap. Thread-safe.
class StoragePool {
 public:
  StoragePool(Device device, detail::FusionServer& server) : device_(device), server_(server) {}

  /// Only for the folders above, to find a tensor's client by.
  detail::FusionServer& server() const { return server_; }
  Device device() const { return device_; }
  Promises& promises() { return promises_; }
  Aliases& aliases() { return aliases_; }

  /// A storage with one handle and nothing in it.
  TensorHandle create(std::int64_t bytes);

  /// Adds blank records to a caller's own supply.
  void refill(std::vector<Storage*>& supply);

  /// Frees what the storages hold, which may call the user's deleters, and takes them back.
  void recycle(std::span<Storage* const> storages) noexcept;

 private:
  Storage* take();

  Device device_;
  detail::FusionServer& server_;
  Promises promises_;
  Aliases aliases_;
  std::mutex mutex_;
  std::deque<Storage> records_;
  std::vector<Storage*> free_;
};

/// Whether `test` holds for the storage, or for another that shares memory with it.
template <class Test>
bool any_storage_over(Storage& storage, const Test& test) {
  return test(storage) ||
         (storage.may_have_alias && storage.pool->aliases().any_of(storage, std::cref(test)));
}

}  // namespace frit::streams
