#include "tensors.h"

#include <algorithm>

#include "allocation.h"
#include "storage.h"

namespace torch_frit {
namespace {

using enum c10::ScalarType;

/// In the order of `frit::DType`.
constexpr std::array<c10::ScalarType, frit::all_dtypes.size()> scalar_types = {
    Bool, Byte, UInt16, UInt32, UInt64, Char, Short, Int, Long, Half, BFloat16, Float, Double};

frit::Dims dims_from(c10::IntArrayRef list) { return frit::Dims(std::span(list.data(), list.size())); }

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
  const auto [allocation, offset] = Allocation::find(tensor.storage().data_ptr());
  const frit::DType dtype = dtype_from(tensor.scalar_type());
  if (offset % size_of(dtype) != 0) throw frit::InvalidArgument("the storage is not aligned");
  return {allocation.use(),
          dtype,
          {dims_from(tensor.sizes()), dims_from(tensor.strides()),
           tensor.storage_offset() + (offset / size_of(dtype))}};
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
  at::TensorBase result = at::detail::make_tensor_base<c10::TensorImpl>(
      storage_from(tensor.handle(), device), c10::DispatchKeySet(dispatch_key),
      c10::scalarTypeToTypeMeta(scalar_type_from(tensor.dtype())));
  const frit::Layout& layout = tensor.layout();
  result.unsafeGetTensorImpl()->set_sizes_and_strides(list_of(layout.sizes), list_of(layout.strides),
                                                      layout.offset);
  return result;
}

}  // namespace torch_frit
