#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <frit/device.h>
#include <frit/dtype.h>
#include <frit/export.h>
#include <frit/host_data.h>
#include <frit/layout.h>
#include <frit/tensor_handle.h>

namespace frit {

namespace detail {

class TensorReference;

/// The reference that wants a tensor's value when that ends. A copy of the tensor has none.
struct Heir {
  Heir() = default;
  Heir(const Heir& /*other*/) noexcept {}
  Heir& operator=(const Heir& /*other*/) noexcept { return *this; }  // NOLINT: copies none

  mutable TensorReference* reference = nullptr;
};

}  // namespace detail

/// A typed view of a storage. Copies share the storage, and `=` rebinds: `assign` writes elements.
/// Like a `shared_ptr`, one object may be read by many threads, or changed by one.
class FRIT_API Tensor {
 public:
  /// An undefined tensor, which every op rejects.
  Tensor() = default;

  /// Throws `InvalidArgument` unless the whole view lies inside the storage.
  Tensor(TensorHandle handle, DType dtype, const Layout& layout);

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) = default;
  Tensor& operator=(Tensor&&) noexcept = default;
  ~Tensor() {
    if (heir_.reference != nullptr) [[unlikely]]
      bequeath();
  }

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

  /// Whether a read would wait for no work. It starts the queued work that the tensor needs, so a loop that
  /// polls comes to an end. A tensor that has failed is ready too.
  bool is_ready() const;

  /// Runs the queued work that the tensor needs, waits, and returns its elements. Throws `ExecutionError` if
  /// an op that it depends on failed.
  HostData read() const;

  /// `read`, as a vector of the dtype's own type.
  template <Element T>
  std::vector<T> to_vector() const {
    detail::require_dtype(dtype_, dtype_of<T>);
    return to_vector_as<T>();
  }

  /// `read`, for a tensor of one element.
  template <Element T>
  T item() const {
    require_one_element();
    detail::require_dtype(dtype_, dtype_of<T>);
    return item_as<T>();
  }

  // These convert the elements as `cast` does.

  HostData read_as(DType dtype) const;

  /// Into the caller's memory, which must have as many elements as the tensor.
  template <Element T, std::size_t Extent>
  void read_into(std::span<T, Extent> elements) const {
    read_into(std::as_writable_bytes(elements), dtype_of<T>);
  }
  void read_into(std::span<std::byte> bytes, DType dtype) const;

  template <Element T>
  std::vector<T> to_vector_as() const {
    if constexpr (std::is_same_v<T, bool>) {
      const HostData data = read_as(DType::boolean);
      return {data.values<T>().begin(), data.values<T>().end()};
    } else {
      std::vector<T> values(element_count());
      read_into(std::span(values));
      return values;
    }
  }

  template <Element T>
  T item_as() const {
    require_one_element();
    T value{};
    read_into(std::span(&value, 1));
    return value;
  }

 private:
  friend class GlobalFusionClient;
  friend class detail::TensorReference;

  void bequeath() const noexcept;
  void require_one_element() const;

  detail::Heir heir_;
  TensorHandle handle_;
  DType dtype_ = DType::f32;
  Layout layout_;
};

/// Formats the type, as `f32[4,3]`.
FRIT_API std::string to_string(const Tensor& tensor);

}  // namespace frit
