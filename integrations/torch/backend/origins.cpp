#include "origins.h"

#include "allocation.h"
#include "tensors.h"

namespace torch_frit {
namespace {

bool holds_integers(const at::TensorBase& tensor) { return c10::isIntegralType(tensor.scalar_type(), false); }

std::atomic<ops::Origin>& origin_in(const at::TensorBase& tensor) {
  return Allocation::find(tensor.storage().data_ptr()).allocation.origin;
}

}  // namespace

ops::Origin origin_of(const at::TensorBase& tensor) {
  return holds_integers(tensor) ? origin_in(tensor).load() : nullptr;
}

void note_write(const at::TensorBase& destination, ops::Origin written) {
  if (!holds_integers(destination)) return;
  if (written && destination.nbytes() != destination.storage().nbytes()) {
    ops::Extremes bounds = written->of_whole();
    if (const ops::Origin before = origin_of(destination)) bounds.add(before->of_whole());
    written = std::make_shared<ops::HostValues>(bounds);
  }
  origin_in(destination) = std::move(written);
}

void note_upload(const at::TensorBase& destination, const at::TensorBase& host) {
  if (!holds_integers(destination)) return;
  const std::span bytes(static_cast<const std::byte*>(host.const_data_ptr()), host.nbytes());
  note_write(destination, std::make_shared<ops::HostValues>(dtype_from(host.scalar_type()), bytes));
}

}  // namespace torch_frit
