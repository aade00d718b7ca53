// The ops that allocate, or change what a tensor views. They queue nothing.

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>

#include "devices.h"
#include "library.h"
#include "registration.h"
#include "storage.h"
#include "tensors.h"

namespace torch_frit {
namespace {

using at::Tensor;
using c10::IntArrayRef;
using std::optional;

c10::Device allocating_device(optional<c10::Device> device, optional<bool> pins) {
  TORCH_CHECK(!pins.value_or(false), "Only dense CPU tensors can be pinned");
  return {device_type, index_of(device)};
}

Tensor empty(IntArrayRef sizes, optional<c10::ScalarType> type, optional<c10::Layout> /*layout*/,
             optional<c10::Device> device, optional<bool> pins, optional<c10::MemoryFormat> format) {
  const c10::DeviceGuard guard(allocating_device(device, pins));
  return at::detail::empty_generic(sizes, device_allocator(), c10::DispatchKeySet(dispatch_key),
                                   c10::dtype_or_default(type), format);
}

Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, optional<c10::ScalarType> type,
                     optional<c10::Layout> /*layout*/, optional<c10::Device> device, optional<bool> pins) {
  const c10::DeviceGuard guard(allocating_device(device, pins));
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(),
                                           c10::DispatchKeySet(dispatch_key), c10::dtype_or_default(type));
}

/// Grows the storage first, so that a failure changes nothing. Without strides, the tensor becomes
/// contiguous.
void lay_out(const Tensor& self, IntArrayRef sizes, IntArrayRef strides, std::int64_t offset) {
  at::detail::check_size_nonnegative(sizes);
  const std::size_t bytes = strides.empty()
                                ? at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), offset)
                                : at::detail::computeStorageNbytes(sizes, strides, self.itemsize(), offset);
  if (c10::multiply_integers(sizes) > 0 && bytes > self.storage().nbytes())
    resize_storage(self.storage(), bytes);
  c10::TensorImpl& tensor = *self.unsafeGetTensorImpl();
  tensor.set_storage_offset(offset);
  if (strides.empty()) {
    tensor.set_sizes_contiguous(sizes);
  } else {
    tensor.set_sizes_and_strides(sizes, strides);
  }
}

const Tensor& resize(const Tensor& self, IntArrayRef sizes, optional<c10::MemoryFormat> format) {
  TORCH_CHECK(format != c10::MemoryFormat::Preserve, "Unsupported memory format ", *format);
  if (self.sizes() != sizes) lay_out(self, sizes, {}, self.storage_offset());
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return self;  // NOLINT(bugprone-return-const-ref-from-parameter): torch's signature
}

Tensor& set_storage(Tensor& self, c10::Storage storage, std::int64_t offset, IntArrayRef sizes,
                    IntArrayRef strides) {
  at::native::checkSetStorage(self, std::move(storage), offset, sizes, strides);
  lay_out(self, sizes, strides, offset);
  return self;
}

Tensor& set_empty(Tensor& self) {
  return set_storage(self, storage_from(client_of(self.device()).create_empty_handle(), self.device()), 0,
                     {0}, {});
}

Tensor& set_whole_storage(Tensor& self, c10::Storage storage) {
  return at::native::set_(self, std::move(storage));
}
Tensor view(const Tensor& self, IntArrayRef sizes) { return at::native::view(self, sizes); }
void record_stream(Tensor& /*self*/, c10::Stream /*stream*/) {}

/// Whether `x.data = y` is allowed. `Module.to` moves parameters so; if it cannot, it makes new ones, which
/// unties shared weights and leaves optimisers with the old. Torch knows that only of its own devices.
bool can_take_data(const Tensor& self, const Tensor& other) {
  const auto is_plain = [](const Tensor& x) {
    return x.layout() == c10::kStrided && !x.is_nested() && !x.is_quantized() && !x.is_meta();
  };
  return is_plain(self) && is_plain(other);
}

}  // namespace

void register_memory_ops() {
  c10::SetAllocator(device_type, device_allocator());
  new_library("aten", dispatch_key)
      .impl("empty.memory_format", empty)
      .impl("empty_strided", empty_strided)
      .impl("resize_", resize)
      .impl("set_", set_empty)
      .impl("set_.source_Storage", set_whole_storage)
      .impl("set_.source_Storage_storage_offset", set_storage)
      .impl("set_.source_Tensor", at::native::set_tensor_)
      .impl("is_set_to", at::native::is_set_to)
      .impl("as_strided", at::native::as_strided_tensorimpl)
      .impl("view", view)
      .impl("_reshape_alias", at::native::_reshape_alias)
      .impl("unfold", at::native::unfold)
      .impl("view_as_real", at::native::view_as_real)
      .impl("view_as_complex", at::native::view_as_complex)
      .impl("_has_compatible_shallow_copy_type", can_take_data)
      .impl("record_stream", record_stream);
}

}  // namespace torch_frit
