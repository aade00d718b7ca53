#include <frit/client.h>
#include <frit/tensor.h>

#include "ir/layout.h"
#include "ir/print.h"
#include "support/error.h"

namespace frit {

Tensor::Tensor(TensorHandle handle, DType dtype, const Layout& layout)
    : handle_(std::move(handle)), dtype_(dtype), layout_(layout) {
  ir::check_view(layout, dtype, handle_.size_bytes());
}

std::int64_t Tensor::size(int axis) const {
  if (axis < -rank() || axis >= rank()) fail("size: {} has no axis {}", to_string(*this), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

HostData Tensor::read() const { return GlobalFusionClient::of(*this).read_tensor(*this); }

void Tensor::require_one_element() const {
  if (element_count() != 1) fail("item: {} does not have exactly one element", to_string(*this));
}

std::string to_string(const Tensor& tensor) {
  return tensor.defined() ? ir::type_text(tensor.dtype(), tensor.shape()) : "an undefined tensor";
}

}  // namespace frit
