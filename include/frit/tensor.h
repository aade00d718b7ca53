#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <frit/device.h>
#include <frit/dtype.h>
#include <frit/export.h>
#include <frit/host_data.h>
#include <frit/layout.h>
#include <frit/tensor_handle.h>

namespace frit {

/// A typed view of a storage. Copies share the storage, and `=` rebinds: `assign` writes elements.
/// Like a `shared_ptr`, one object may be read by many threads, or changed by one.
class FRIT_API Tensor {
 public:
  /// An undefined tensor, which every op rejects.
  Tensor() = default;

  /// Throws `InvalidArgument` unless the whole view lies inside the storage.
  Tensor(TensorHandle handle, DType dtype, const Layout& layout);

  bool defined() const { return static_cast<bool>(handle_); }
  const TensorHandle& handle() const { return handle_; }
  DType dtype() const { return dtype_; }
  const Layout& layout() const { return layout_; }
  Device device() const { return handle_.device(); }

  const Dims& shape() const { return layout_.sizes; }
  int rank() const { return layout_.rank(); }
  std::int64_t element_count() const { return layout_.element_count(); }
  /// A negative axis counts from the end.
  std::int64_t size(int axis) const;

  /// Runs the queued work that the tensor needs, waits, and returns its elements. Throws `ExecutionError` if
  /// an op that it depends on failed.
  HostData read() const;

  /// `read`, as a vector of the dtype's own type.
  template <Element T>
  std::vector<T> to_vector() const {
    const HostData data = read();
    const auto values = data.values<T>();
    return {values.begin(), values.end()};
  }

  /// `read`, for a tensor of one element.
  template <Element T>
  T item() const {
    require_one_element();
    return read().values<T>()[0];
  }

 private:
  friend class GlobalFusionClient;

  void require_one_element() const;

  TensorHandle handle_;
  DType dtype_ = DType::f32;
  Layout layout_;
};

/// Formats the type, as `f32[4,3]`.
FRIT_API std::string to_string(const Tensor& tensor);

}  // namespace frit
