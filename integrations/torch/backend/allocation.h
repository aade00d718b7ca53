#pragma once

#include <atomic>
#include <cstdint>

#include <c10/core/Allocator.h>
#include <frit/tensor_handle.h>

#include "../ops/host_values.h"

namespace torch_frit {

/// What a torch storage on the device owns: a Frit handle, which gets memory only if a value has to be kept.
/// Its data pointer is a token, which is distinct for each byte, as torch assumes, but is not an address.
class Allocation {
 public:
  struct Place {
    Allocation& allocation;
    std::int64_t offset;  ///< In bytes.
  };

  /// `is_blank` says that the contents do not matter.
  static c10::DataPtr make(frit::TensorHandle handle, c10::Device device, bool is_blank);

  /// Takes constant time, unless the pointer was made from a bare token, as `from_blob` does.
  static Place find(const c10::DataPtr& pointer);
  static Place find(const void* token);

  /// Whether the sizes of all that are alive at once have set a record since the last call.
  static bool has_new_record();
  static void forget_record();

  const frit::TensorHandle& use();

  /// Makes `contents` the handle, if nothing has used the blank one and the sizes agree. That spares a copy
  /// where torch allocates first and then fills.
  bool try_take_over(const frit::TensorHandle& contents);

  std::atomic<ops::Origin> origin;

  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

 private:
  Allocation(frit::TensorHandle handle, bool is_blank);
  ~Allocation();

  static void release(void* self);

  frit::TensorHandle handle_;
  std::atomic<bool> is_blank_;
  std::int64_t bytes_;
  std::uint64_t token_ = 0;
  Allocation* older_ = nullptr;  ///< Those that are alive form a list.
  Allocation* newer_ = nullptr;
};

}  // namespace torch_frit
