#include "tensors.h"

#include <algorithm>

#include <frit/creation.h>
#include <frit/elementwise.h>
#include <frit/views.h>

#include "allocation.h"
#include "storage.h"

namespace torch_frit {
namespace {

using enum c10::ScalarType;

/// In the order of `frit::DType`.
constexpr std::array<c10::ScalarType, frit::all_dtypes.size()> scalar_types = {
    Bool, Byte, UInt16, UInt32, UInt64, Char, Short, Int, Long, Half, BFloat16, Float, Double};

frit::Dims dims_from(c10::IntArrayRef list) { return frit::Dims(std::span(list.data(), list.size())); }

/// One part of a real or complex tensor, as it lies in memory.
frit::Tensor stored_part(const at::TensorBase& tensor, int part) {
  const auto [allocation, offset] = Allocation::find(tensor.storage().data_ptr());
  const frit::DType dtype = dtype_from(c10::toRealValueType(tensor.scalar_type()));
  if (offset % size_of(dtype) != 0) throw frit::InvalidArgument("the storage is not aligned");
  frit::Layout layout = {dims_from(tensor.sizes()), dims_from(tensor.strides()), tensor.storage_offset()};
  if (tensor.is_complex()) {
    for (std::int64_t& stride : layout.strides) stride *= 2;
    layout.offset = (2 * layout.offset) + (tensor.numel() > 0 ? part : 0);
  }
  layout.offset += offset / size_of(dtype);
  return {allocation.use(), dtype, layout};
}

frit::Tensor negated_if(bool condition, const frit::Tensor& x) { return condition ? -x : x; }

at::TensorBase make_tensor(const frit::TensorHandle& handle, c10::ScalarType type, const frit::Layout& layout,
                           c10::Device device) {
  at::TensorBase result = at::detail::make_tensor_base<c10::TensorImpl>(
      storage_from(handle, device), c10::DispatchKeySet(dispatch_key), c10::scalarTypeToTypeMeta(type));
  result.unsafeGetTensorImpl()->set_sizes_and_strides(list_of(layout.sizes), list_of(layout.strides),
                                                      layout.offset);
  return result;
}

}  // namespace

frit::DType dtype_from(c10::ScalarType type) {
  const auto* found = std::ranges::find(scalar_types, type);
  if (found == scalar_types.end())
    throw frit::InvalidArgument(std::string("Frit has no ") + c10::toString(type));
  return static_cast<frit::DType>(found - scalar_types.begin());
}

c10::ScalarType scalar_type_from(frit::DType dtype) { return scalar_types[static_cast<std::size_t>(dtype)]; }

bool is_viewable(const at::TensorBase& tensor) {
  return std::ranges::count(scalar_types, tensor.scalar_type()) != 0 && tensor.dim() <= frit::max_rank &&
         !tensor.is_neg();
}

frit::Tensor view_of(const at::TensorBase& tensor) {
  if (tensor.is_neg()) throw frit::InvalidArgument("a negation is pending");
  if (tensor.is_complex()) throw frit::InvalidArgument("a tensor is complex");
  return stored_part(tensor, 0);
}

bool has_parts(const at::TensorBase& tensor) {
  return std::ranges::count(scalar_types, c10::toRealValueType(tensor.scalar_type())) != 0 &&
         tensor.dim() <= frit::max_rank;
}

ops::Complex parts_of(const at::TensorBase& tensor) {
  return {negated_if(tensor.is_neg(), stored_part(tensor, 0)),
          tensor.is_complex() ? negated_if(tensor.is_neg() != tensor.is_conj(), stored_part(tensor, 1))
                              : frit::Tensor()};
}

void assign_parts(const at::TensorBase& destination, const ops::Complex& values) {
  if (!destination.is_complex())
    return assign(stored_part(destination, 0), negated_if(destination.is_neg(), values.real));
  // It may be a view of what the real part is about to replace.
  const frit::Tensor imag = values.imag.defined() ? clone(values.imag) : zeros_like(values.real);
  const frit::Tensor real_place = stored_part(destination, 0);
  assign(real_place, negated_if(destination.is_neg(), cast(values.real, real_place.dtype())));
  assign(stored_part(destination, 1), negated_if(destination.is_neg() != destination.is_conj(), imag));
}

std::int64_t byte_span(const at::TensorBase& tensor) {
  if (tensor.numel() == 0) return 0;
  std::int64_t elements = 1;
  for (int axis = 0; axis < tensor.dim(); ++axis) elements += (tensor.size(axis) - 1) * tensor.stride(axis);
  return elements * tensor.element_size();
}

frit::Tensor bytes_of(const at::TensorBase& tensor) {
  const auto [allocation, offset] = Allocation::find(tensor.storage().data_ptr());
  return {allocation.use(),
          frit::DType::u8,
          {{byte_span(tensor)}, {1}, offset + (tensor.storage_offset() * tensor.element_size())}};
}

at::TensorBase tensor_from(const frit::Tensor& tensor, c10::Device device) {
  return make_tensor(tensor.handle(), scalar_type_from(tensor.dtype()), tensor.layout(), device);
}

at::TensorBase complex_tensor_from(const frit::Tensor& real, c10::Device device) {
  frit::Layout layout = real.layout();
  for (std::int64_t& stride : layout.strides) stride /= 2;
  layout.offset /= 2;
  return make_tensor(real.handle(), c10::toComplexType(scalar_type_from(real.dtype())), layout, device);
}

}  // namespace torch_frit
