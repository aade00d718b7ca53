#include <frit/client.h>
#include <frit/elementwise.h>
#include <frit/tensor.h>

#include "ir/layout.h"
#include "ir/print.h"
#include "streams/storage.h"
#include "support/error.h"

namespace frit {

Tensor::Tensor(TensorHandle handle, DType dtype, const Layout& layout)
    : handle_(std::move(handle)), dtype_(dtype), layout_(layout) {
  constexpr std::int64_t most_bytes = std::int64_t{1} << 59;
  detail::Storage& storage = detail::Storage::checked(handle_);
  if (storage.may_grow()) {
    storage.bytes = std::max(storage.bytes, ir::check_view(layout, dtype, most_bytes));
  } else {
    ir::check_view(layout, dtype, storage.bytes);
  }
}

void Tensor::bequeath() const noexcept { heir_.reference->own_copy(); }

void detail::TensorReference::own_copy() {
  tensor_ = new Tensor(*tensor_);
  hold_ = Hold::owner;
}

void detail::TensorReference::delete_copy() noexcept { delete tensor_; }

std::int64_t Tensor::size(int axis) const {
  if (axis < -rank() || axis >= rank()) fail("size: {} has no axis {}", to_string(*this), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

bool Tensor::is_ready() const { return GlobalFusionClient::of(*this).is_ready(*this); }

HostData Tensor::read() const { return GlobalFusionClient::of(*this).read_tensor(*this); }
HostData Tensor::read_as(DType dtype) const { return cast(*this, dtype).read(); }

void Tensor::read_into(std::span<std::byte> bytes, DType dtype) const {
  GlobalFusionClient::of(*this).read_tensor_into(cast(*this, dtype), bytes);
}

void Tensor::require_one_element() const {
  if (element_count() != 1) fail("item: {} does not have exactly one element", to_string(*this));
}

std::string to_string(const Tensor& tensor) {
  return tensor.defined() ? ir::type_text(tensor.dtype(), tensor.shape()) : "an undefined tensor";
}

}  // namespace frit
