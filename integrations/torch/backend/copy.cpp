// `copy_`, which also serves `to`, `clone` and `contiguous`. Bytes cross to and from the host as they are, so
// the device can hold dtypes that Frit cannot compute with.

#include <algorithm>

#include <ATen/MemoryOverlap.h>
#include <ATen/ops/from_blob.h>
#include <frit/creation.h>
#include <frit/elementwise.h>
#include <frit/views.h>

#include "allocation.h"
#include "call.h"
#include "devices.h"
#include "fallback.h"
#include "labels.h"
#include "library.h"
#include "origins.h"
#include "pinned.h"
#include "registration.h"
#include "tensors.h"

namespace torch_frit {
namespace {

/// Host memory, read as `model` reads its own.
at::Tensor host_tensor_like(const at::Tensor& model, c10::IntArrayRef strides, std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<std::vector<std::byte>>(std::move(bytes));
  at::Tensor host = at::from_blob(
      owner->data(), model.sizes(), strides, [owner](void* /*data*/) {},
      at::TensorOptions(model.scalar_type()));
  host._set_conj(model.is_conj());
  host._set_neg(model.is_neg());
  return host;
}

/// With the same strides, gaps included.
at::Tensor mirror_of(const at::Tensor& tensor) {
  return host_tensor_like(tensor, tensor.strides(), bytes_of(tensor).read().bytes);
}

at::Tensor download(const at::Tensor& tensor) {
  if (tensor.is_non_overlapping_and_dense() || !is_viewable(tensor)) return mirror_of(tensor);
  const frit::Tensor view = view_of(tensor);
  return host_tensor_like(tensor, list_of(frit::Layout::contiguous(view.shape()).strides), view.read().bytes);
}

frit::TensorHandle upload_bytes(const at::Tensor& host, c10::Device device, bool non_blocking = false) {
  const std::shared_ptr<const std::byte> pinned = non_blocking ? find_pinned(host.const_data_ptr()) : nullptr;
  if (pinned) return client_of(device).start_upload(pinned, byte_span(host));
  return client_of(device).upload(
      {static_cast<const std::byte*>(host.const_data_ptr()), static_cast<std::size_t>(byte_span(host))});
}

/// `host` must be a mirror of `destination`.
void overwrite(const at::Tensor& destination, const at::Tensor& host, bool non_blocking = false) {
  const frit::TensorHandle bytes = upload_bytes(host, destination.device(), non_blocking);
  if (Allocation::find(destination.storage().data_ptr()).allocation.try_take_over(bytes)) return;
  frit::assign(bytes_of(destination),
               frit::Tensor(bytes, frit::DType::u8, frit::Layout::contiguous({bytes.size_bytes()})));
}

bool is_mirror_of(const at::Tensor& host, const at::Tensor& tensor) {
  return host.is_cpu() && host.dtype() == tensor.dtype() && host.sizes() == tensor.sizes() &&
         host.strides() == tensor.strides() && host.is_conj() == tensor.is_conj() &&
         host.is_neg() == tensor.is_neg();
}

// `copy_` would wake OpenMP's threads, which then spin for milliseconds on the cores that kernels need.
void deliver(const at::Tensor& host, const at::Tensor& destination) {
  if (destination.is_cpu() && destination.is_non_overlapping_and_dense() && is_mirror_of(host, destination)) {
    std::copy_n(static_cast<const std::byte*>(host.const_data_ptr()), host.nbytes(),
                static_cast<std::byte*>(destination.mutable_data_ptr()));
  } else {
    destination.copy_(host);
  }
}

void upload(const at::Tensor& source, const at::Tensor& destination, bool non_blocking = false) {
  const auto staged = [&](c10::IntArrayRef strides) {
    return host_tensor_like(destination, strides, std::vector<std::byte>(destination.nbytes())).copy_(source);
  };
  if (destination.is_non_overlapping_and_dense()) {
    const at::Tensor host = is_mirror_of(source, destination) ? source : staged(destination.strides());
    overwrite(destination, host, non_blocking);
    note_upload(destination, host);
  } else if (is_viewable(destination)) {
    const frit::Tensor view = view_of(destination);
    const frit::Layout dense = frit::Layout::contiguous(view.shape());
    const at::Tensor host = staged(list_of(dense.strides));
    frit::assign(view, frit::Tensor(upload_bytes(host, destination.device()), view.dtype(), dense));
    note_upload(destination, host);
  } else {
    overwrite(destination, mirror_of(destination).copy_(source));
  }
}

void copy_on_device(const at::Tensor& source, const at::Tensor& destination) {
  const CallLabel label("copy_", false);
  const c10::ScalarType type = destination.scalar_type();
  ops::Complex values = parts_of(source);
  const ops::Origin origin =
      c10::isIntegralType(type, false) && !source.is_neg() ? origin_of(source) : nullptr;
  note_write(destination, origin ? std::make_shared<ops::HostValues>(origin->of(values.real)) : nullptr);
  if (source.is_complex() && !destination.is_complex()) {
    if (type == c10::ScalarType::Bool) {
      values.real = (values.real != 0) | (values.imag != 0);
    } else {
      TORCH_WARN_ONCE("Casting complex values to real discards the imaginary part");
    }
    values.imag = {};
  }
  // Frit saturates. The CPU goes through a wide integer, so that -1.0 becomes the byte 255.
  if (is_float(values.real.dtype()) && c10::isIntegralType(type, false) && destination.element_size() < 4)
    values.real = frit::cast(values.real, frit::DType::i64);
  for (frit::Tensor* part : {&values.real, &values.imag}) {
    if (part->defined()) *part = frit::to_device(*part, client_of(destination.device()).device());
  }
  assign_parts(destination, values);
}

// A copy to the host always blocks. Otherwise its value would be missing until the next sync.
at::Tensor copy_from(const at::Tensor& source, const at::Tensor& destination, bool non_blocking) {
  at::assert_no_internal_overlap(destination);
  call_frit([&] {
    if (destination.device().type() != device_type) return deliver(download(source), destination);
    if (source.device().type() != device_type) {
      upload(source, destination, non_blocking);
    } else if (has_parts(source) && has_parts(destination)) {
      copy_on_device(source, destination);
    } else {
      upload(download(source), destination);
      if (source.device() == destination.device())
        count_fallback("aten::copy_", "Frit lacks the dtype or the rank");
    }
    finish_if_blocking(destination.device());
  });
  return destination;
}

}  // namespace

void register_copy() {
  new_library("aten", dispatch_key).impl("_copy_from", copy_from);
  // Resolving these bits is itself a copy.
  for (const c10::DispatchKey key : {c10::DispatchKey::Conjugate, c10::DispatchKey::Negative}) {
    new_library("aten", key).impl("_copy_from", torch::CppFunction::makeFallthrough());
  }
}

}  // namespace torch_frit
