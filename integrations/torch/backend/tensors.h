#pragma once

#include <ATen/core/TensorBase.h>
#include <frit/tensor.h>

#include "../ops/lowering.h"

// Between torch's tensors and Frit's, which share their storage.

namespace torch_frit {

inline constexpr c10::DispatchKey dispatch_key = c10::DispatchKey::PrivateUse1;

/// Throws `frit::InvalidArgument` for a dtype that Frit lacks.
frit::DType dtype_from(c10::ScalarType type);
c10::ScalarType scalar_type_from(frit::DType dtype);

/// Whether Frit can view the tensor: it has the dtype and the rank, and no conjugation or negation is
/// pending.
bool is_viewable(const at::TensorBase& tensor);

/// Throws `frit::InvalidArgument` unless the tensor `is_viewable`.
frit::Tensor view_of(const at::TensorBase& tensor);

/// Whether `parts_of` and `assign_parts` take the tensor: it is of rank and dtype that Frit can view, or is
/// complex with such parts.
bool has_parts(const at::TensorBase& tensor);

/// Its values, with any pending negation or conjugation done. A real tensor has no `imag`.
ops::Complex parts_of(const at::TensorBase& tensor);

/// A missing `imag` is zero, and a real destination takes only `real`.
void assign_parts(const at::TensorBase& destination, const ops::Complex& values);

/// The bytes from any tensor's first element to its last.
frit::Tensor bytes_of(const at::TensorBase& tensor);
std::int64_t byte_span(const at::TensorBase& tensor);

/// The strides must not be negative.
at::TensorBase tensor_from(const frit::Tensor& tensor, c10::Device device);
/// The complex tensor whose real part that is.
at::TensorBase complex_tensor_from(const frit::Tensor& real, c10::Device device);

inline c10::IntArrayRef list_of(const frit::Dims& dims) { return {dims.begin(), dims.end()}; }

}  // namespace torch_frit
