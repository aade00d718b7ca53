#pragma once

#include <cstdint>
#include <utility>

#include <frit/device.h>
#include <frit/export.h>

namespace frit {

namespace detail {
struct Storage;
}

/// A counted reference to a storage: a range of bytes on one device, which gets memory only when a value has
/// to be kept there. Handles may be copied and dropped on any thread, and dropping one never throws.
class FRIT_API TensorHandle {
 public:
  TensorHandle() = default;
  TensorHandle(const TensorHandle& other) noexcept : storage_(other.storage_) {
    if (storage_ != nullptr) retain();
  }
  TensorHandle(TensorHandle&& other) noexcept : storage_(std::exchange(other.storage_, nullptr)) {}
  TensorHandle& operator=(TensorHandle other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~TensorHandle() {
    if (storage_ != nullptr) release();
  }

  explicit operator bool() const { return storage_ != nullptr; }

  /// Unique among the storages that are alive; 0 for a null handle.
  std::uint64_t id() const { return reinterpret_cast<std::uintptr_t>(storage_); }

  /// These two throw `InvalidArgument` for a null handle.
  std::int64_t size_bytes() const;
  Device device() const;

  friend bool operator==(const TensorHandle&, const TensorHandle&) = default;

 private:
  friend struct detail::Storage;

  void retain() const noexcept;
  void release() const noexcept;

  detail::Storage* storage_ = nullptr;
};

}  // namespace frit
