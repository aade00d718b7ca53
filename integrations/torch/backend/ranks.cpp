#include "ranks.h"

#include <algorithm>

#include <frit/client.h>
#include <frit/elementwise.h>
#include <frit/views.h>

#include "devices.h"
#include "interpreter.h"

namespace torch_frit {
namespace {

using frit::Tensor;
using enum Ranks::Fold;

frit::Device host_device() {
  const frit::Device current = all_hardware()[index_of()];
  return current.type == frit::DeviceType::cpu ? current : frit::Device::cpu();
}

std::optional<frit::Reduction> reduction_for(Ranks::Fold fold, frit::DType dtype) {
  const bool is_boolean = dtype == frit::DType::boolean;
  switch (fold) {
    case sum: return is_boolean ? frit::Reduction::max : frit::Reduction::sum;
    case mean: return frit::Reduction::mean;
    case min: return frit::Reduction::min;
    case max: return frit::Reduction::max;
    default: return std::nullopt;
  }
}

Tensor combine(const Tensor& a, const Tensor& b, Ranks::Fold fold) {
  if (fold == bit_or) return a | b;
  if (fold == bit_xor) return a ^ b;
  return fold == bit_and || a.dtype() == frit::DType::boolean ? a & b : a * b;
}

}  // namespace

Ranks::Ranks(std::shared_ptr<frit::Transport> transport, frit::Timeout timeout)
    : transport_(std::move(transport)),
      messages_(frit::CollectiveGroup::over_transport(host_device(), transport_, timeout)),
      timeout_(timeout) {}

void Ranks::set_timeout(frit::Timeout timeout) {
  const std::scoped_lock lock(mutex_);
  messages_.set_timeout(timeout);
  if (collectives_) collectives_->set_timeout(timeout);
  timeout_ = timeout;
}

void Ranks::finish() {
  const frit::Device host = messages_.devices()[0];
  for (const frit::Device each : {device().value_or(host), host})
    frit::GlobalFusionClient(each).wait_for_all_streams();
}

frit::CollectiveGroup Ranks::group_on(frit::Device device) {
  const SignalsHeldBack for_the_lock;
  const std::scoped_lock lock(mutex_);
  if (!collectives_) collectives_ = frit::CollectiveGroup::over_transport(device, transport_, timeout_);
  return *collectives_;
}

std::optional<frit::Device> Ranks::device() {
  const std::scoped_lock lock(mutex_);
  return collectives_ ? std::optional(collectives_->devices()[0]) : std::nullopt;
}

Tensor Ranks::all_reduce(const Tensor& x, Fold fold) {
  const frit::CollectiveGroup group = group_on(x.device());
  if (const auto reduction = reduction_for(fold, x.dtype())) return frit::all_reduce(group, x, *reduction);
  const Tensor all = frit::all_gather(group, flatten(unsqueeze(x, 0)));
  Tensor total = select(all, 0, 0);
  for (int rank = 1; rank < group.size(); ++rank) total = combine(total, select(all, 0, rank), fold);
  return reshape(total, x.shape());
}

Tensor Ranks::reduce_scatter(const Tensor& x, Fold fold) {
  const int size = transport_->size();
  const Tensor rows = reshape(x, {size, x.element_count() / size});
  const auto reduction = reduction_for(fold, x.dtype());
  return reduction ? select(frit::reduce_scatter(group_on(x.device()), rows, *reduction), 0, 0)
                   : select(all_reduce(rows, fold), 0, transport_->rank());
}

Ranks::Tensors Ranks::all_gather(const Tensor& x, const Tensors& models) {
  const frit::CollectiveGroup group = group_on(x.device());
  const auto is_alike = [&](const Tensor& model) { return model.element_count() == x.element_count(); };
  const Tensor line = reshape(x, {x.element_count()});
  const Tensor all = std::ranges::all_of(models, is_alike) ? frit::all_gather(group, line) : Tensor();
  Tensors parts;
  for (int rank = 0; rank < group.size(); ++rank) {
    const Tensor& own = rank == transport_->rank() ? x : models[rank];
    parts.push_back(all.defined() ? select(all, 0, rank)
                                  : broadcast(group, reshape(own, {own.element_count()}), rank));
  }
  return parts;
}

Ranks::Tensors Ranks::exchange(const Tensors& parts, const Tensors& models) {
  const frit::Device host = messages_.devices()[0];
  const int own = transport_->rank();
  for (int rank = 0; rank < std::ssize(parts); ++rank) {
    const Tensor& part = parts[rank];
    if (rank != own && part.defined())
      send(messages_, reshape(to_device(part, host), {part.element_count()}), rank);
  }
  Tensors received;
  for (int rank = 0; rank < std::ssize(models); ++rank) {
    const Tensor& model = models[rank];
    if (!model.defined() || rank == own) {
      received.push_back(model.defined() ? clone(parts.at(own)) : Tensor());
    } else {
      received.push_back(
          to_device(receive(messages_, rank, {model.element_count()}, model.dtype(), host), model.device()));
    }
  }
  return received;
}

}  // namespace torch_frit
