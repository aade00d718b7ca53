#include "gloo_transport.h"

#include "tensors.h"

namespace torch_frit {
namespace {

std::vector<at::Tensor> tensors_over(std::span<const std::byte> bytes, frit::DType dtype = frit::DType::u8) {
  return {at::from_blob(const_cast<std::byte*>(bytes.data()), {std::ssize(bytes) / size_of(dtype)},
                        scalar_type_from(dtype))};
}

}  // namespace

c10::intrusive_ptr<c10d::Backend> GlooTransport::gloo() {
  const std::scoped_lock lock(mutex_);
  TORCH_CHECK(gloo_, "the process group has been destroyed");
  return gloo_;
}

void GlooTransport::close() {
  const std::scoped_lock lock(mutex_);
  gloo_ = nullptr;
}

void GlooTransport::send(int to, int tag, std::span<const std::byte> bytes) {
  std::vector<at::Tensor> tensors = tensors_over(bytes);
  gloo()->send(tensors, to, tag)->wait();
}

void GlooTransport::receive(int from, int tag, std::span<std::byte> bytes) {
  std::vector<at::Tensor> tensors = tensors_over(bytes);
  gloo()->recv(tensors, from, tag)->wait();
}

// Gloo lacks some dtypes, and its least and greatest lose NaNs.
void GlooTransport::all_reduce(std::span<std::byte> bytes, frit::DType dtype, frit::Reduction reduction) {
  if (reduction != frit::Reduction::sum || !is_float(dtype))
    return Transport::all_reduce(bytes, dtype, reduction);
  std::vector<at::Tensor> tensors = tensors_over(bytes, dtype);
  gloo()->allreduce(tensors)->wait();
}

void GlooTransport::broadcast(std::span<std::byte> bytes, int root) {
  std::vector<at::Tensor> tensors = tensors_over(bytes);
  gloo()->broadcast(tensors, {.rootRank = root})->wait();
}

}  // namespace torch_frit
