#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <frit/device.h>
#include <frit/dtype.h>
#include <frit/layout.h>
#include <frit/tensor.h>

namespace frit {

/// A view of device memory that code outside Frit can address.
struct NativeTensor {
  void* buffer = nullptr;  ///< The start of the storage; `layout.offset` is not applied.
  DType dtype = DType::f32;
  Layout layout;

  /// The address of the view's first element.
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(static_cast<char*>(buffer) + (layout.offset * size_of(dtype)));
  }
};

/// Device memory that the caller allocated, for `register_tensor_handle`.
struct NativeBuffer {
  void* data = nullptr;  ///< Aligned for the dtypes that will view it.
  std::int64_t size_bytes = 0;
  /// Called once, on any thread, when no handle or queued op needs the memory. May be empty; must not throw.
  std::function<void(void*)> deleter;
};

/// What the caller's own op touches. Frit orders it against other ops by this alone.
struct CustomOperationIr {
  std::string name;
  std::vector<Tensor> reads;
  std::vector<Tensor> writes;  ///< They keep their values until the op changes them.
};

struct OperationContext {
  Device device;
  void* native_stream = nullptr;  ///< The `CUstream` or `hipStream_t` to queue work on; null on the CPU.
  std::span<const NativeTensor> reads;
  std::span<const NativeTensor> writes;
};

/// The code of the caller's own op. It runs once (if captured, once in each replay), on any thread, with
/// buffers that are valid for that call and the work it queues on the native stream. If it throws, the
/// tensors that it writes carry the error.
using Operation = std::function<void(const OperationContext&)>;

/// What the caller's own op means: from its reads, the value of each of its writes, in Frit's ops. It is
/// called once, during `register_op`, and must write no other tensor that outlives it.
using OperationMeaning = std::function<std::vector<Tensor>(const std::vector<Tensor>& reads)>;

}  // namespace frit
