// Each collective works on a copy of its input, which is an ordinary op and fuses with what makes the input.
// So the caller's tensor is free at once, whatever its layout and however late the other ranks are.

#include <frit/client.h>
#include <frit/collectives.h>
#include <frit/creation.h>
#include <frit/elementwise.h>
#include <frit/views.h>

#include "runtime/distributed/group.h"
#include "support/error.h"

namespace frit {
namespace {

using detail::Group;
using detail::Storage;
using devices::Collective;
using distributed::Description;

Description describe(Collective collective, const CollectiveGroup& group, const Tensor& x) {
  const Description description = {collective, x.dtype(), x.shape()};
  if (!x.defined()) fail("{}: the tensor is undefined", description.name());
  if (std::ranges::count(group.devices(), x.device()) == 0) {
    fail("{}: the group {} has no rank on {} in this process", description.name(), group.name(),
         to_string(x.device()));
  }
  return description;
}

void require_equal_parts(const Description& description, const CollectiveGroup& group, const Tensor& x) {
  if (x.rank() == 0 || x.size(0) % group.size() != 0) {
    fail("{}: cannot split the first axis of {} among {} ranks", description.name(), to_string(x),
         group.size());
  }
}

/// The rank's term of a reduction. A mean divides first, so that nothing has to follow the collective.
Tensor term_of(const CollectiveGroup& group, const Tensor& x, const Description& description) {
  const Reduction reduction = description.reduction;
  if (reduction > Reduction::max) {
    fail("{}: there is no reduction {}", description.name(), static_cast<int>(reduction));
  }
  if (reduction == Reduction::mean && !is_float(x.dtype())) {
    fail("{}: a mean needs floats, not {}", description.name(), to_string(x));
  }
  if (reduction == Reduction::sum && x.dtype() == DType::boolean) {
    fail("{}: cannot sum {}: cast it, or use min or max", description.name(), to_string(x));
  }
  if (reduction == Reduction::mean) return x / group.size();
  return Group::of(group).can_reduce(x.dtype()) ? clone(x) : cast(x, DType::i32);
}

/// `input` and `output` are fresh, contiguous, and may be one.
Tensor queue(const CollectiveGroup& group, const Description& description, const Tensor& input,
             const Tensor& output) {
  Storage& result = *Storage::of(output.handle());
  std::vector<streams::Use> uses = {{Storage::of(input.handle()), true}};
  if (input.handle() != output.handle()) uses.push_back({&result, true});
  Group::of(group).queue(input.device(), description, input.dtype(), uses);
  result.pool->promises().make(result);
  return output.dtype() == description.dtype ? output : cast(output, description.dtype);
}

}  // namespace

Tensor all_reduce(const CollectiveGroup& group, const Tensor& x, Reduction reduction) {
  Description description = describe(Collective::all_reduce, group, x);
  description.reduction = reduction;
  const Tensor term = term_of(group, x, description);
  return queue(group, description, term, term);
}

Tensor broadcast(const CollectiveGroup& group, const Tensor& x, int root) {
  Description description = describe(Collective::broadcast, group, x);
  if (root < 0 || root >= group.size()) fail("broadcast: the group {} has no rank {}", group.name(), root);
  description.root = root;
  const Tensor buffer = group.rank_of(x.device()) == root ? clone(x) : empty_like(x);
  return queue(group, description, buffer, buffer);
}

Tensor all_gather(const CollectiveGroup& group, const Tensor& x) {
  const Description description = describe(Collective::all_gather, group, x);
  Dims shape = x.shape();
  shape.insert(0, group.size());
  const Tensor whole = empty(shape, x.dtype(), x.device());
  return queue(group, description, clone(x), whole);
}

Tensor reduce_scatter(const CollectiveGroup& group, const Tensor& x, Reduction reduction) {
  Description description = describe(Collective::reduce_scatter, group, x);
  require_equal_parts(description, group, x);
  description.reduction = reduction;
  Dims shape = x.shape();
  shape[0] /= group.size();
  const Tensor term = term_of(group, x, description);
  return queue(group, description, term, empty(shape, term.dtype(), x.device()));
}

Tensor all_to_all(const CollectiveGroup& group, const Tensor& x) {
  const Description description = describe(Collective::all_to_all, group, x);
  require_equal_parts(description, group, x);
  return queue(group, description, clone(x), empty_like(x));
}

void send(const CollectiveGroup& group, const Tensor& x, int to) {
  if (!x.defined()) fail("send: the tensor is undefined");
  Group::of(group).queue_message(clone(x), to, true);
}

Tensor receive(const CollectiveGroup& group, int from, const Dims& shape, DType dtype, Device device) {
  Tensor result = empty(shape, dtype, device);
  Group::of(group).queue_message(result, from, false);
  Storage& storage = *Storage::of(result.handle());
  storage.pool->promises().make(storage);
  return result;
}

void barrier(const CollectiveGroup& group, Device device) {
  Group::of(group).queue(device, {Collective::barrier}, DType::u8, {});
  detail::FusionServer::of(device).dispatcher().call_in_promises();
}

void GlobalFusionClient::sync_collective() const {
  server_->dispatcher().require_may_wait();
  server_->dispatcher().settle();
  server_->finish([&](const streams::Batch&) { server_->faults().report(distributed::all_collectives); });
}

}  // namespace frit
