// The back end `frit` of `torch.distributed`.
//
// Torch's collectives write into the caller's tensors. Those writes wait for the other ranks, so they go to a
// stream of their own, and the caller's stream goes on until it uses such a tensor.

#include <thread>

#include <frit/indexing.h>
#include <frit/views.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#include <torch/library.h>

#include "call.h"
#include "devices.h"
#include "gloo_transport.h"
#include "origins.h"
#include "ranks.h"
#include "tensors.h"

namespace torch_frit {
namespace {

using Tensors = std::vector<at::Tensor>;
using WorkPointer = c10::intrusive_ptr<c10d::Work>;

/// Later ops are ordered by their tensors, so as under NCCL, `wait` holds the host up only if asked to.
class Work final : public c10d::Work {
 public:
  Work(Tensors results, frit::Event end, bool blocks)
      : results_(std::move(results)), end_(std::move(end)), blocks_(blocks) {}

  bool isCompleted() override { return end_.is_done(); }
  Tensors result() override { return results_; }

  bool wait(std::chrono::milliseconds timeout) override {
    if (timeout == kNoTimeout && !blocks_) return true;
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (timeout != kNoTimeout && !end_.is_done()) {
      TORCH_CHECK_WITH(DistBackendError, std::chrono::steady_clock::now() < deadline,
                       "a collective on frit was not done after ", timeout.count(), " ms");
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    end_.wait();
    with_torch_errors([&] { frit::GlobalFusionClient(end_.device()).sync_collective(); });
    return true;
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    future->markCompleted(results_);
    return future;
  }

 private:
  Tensors results_;
  frit::Event end_;
  bool blocks_;
};

Ranks::Fold fold_of(const c10d::ReduceOp& op) {
  using enum Ranks::Fold;
  switch (op.op_) {
    case c10d::ReduceOp::AVG: return mean;
    case c10d::ReduceOp::PRODUCT: return product;
    case c10d::ReduceOp::MIN: return min;
    case c10d::ReduceOp::MAX: return max;
    case c10d::ReduceOp::BAND: return bit_and;
    case c10d::ReduceOp::BOR: return bit_or;
    case c10d::ReduceOp::BXOR: return bit_xor;
    default: return sum;
  }
}

/// What a rank brings to a reduction.
frit::Tensor term_of(const at::Tensor& x, const c10d::ReduceOp& op) {
  if (op.op_ != c10d::ReduceOp::PREMUL_SUM) return view_of(x);
  const auto& factor = static_cast<const c10d::NCCLPreMulSumSupplement&>(*op.supplement_);
  return view_of(factor.tensor_factor.defined() ? x * factor.tensor_factor.squeeze()
                                                : x * factor.double_factor);
}

Ranks::Tensors views_of(const Tensors& tensors) {
  Ranks::Tensors views;
  for (const at::Tensor& tensor : tensors)
    views.push_back(tensor.defined() ? view_of(tensor) : frit::Tensor());
  return views;
}

const at::Tensor& only(const Tensors& tensors) {
  TORCH_CHECK(tensors.size() == 1, "frit takes one tensor in a collective, not ", tensors.size());
  return tensors[0];
}

class Backend final : public c10d::Backend {
 public:
  Backend(const std::shared_ptr<GlooTransport>& transport, frit::Timeout timeout)
      : c10d::Backend(transport->rank(), transport->size()),
        transport_(transport),
        ranks_(transport, timeout) {}

  // NOLINTNEXTLINE(readability-const-return-type): torch's signature
  const std::string getBackendName() const override { return "frit"; }
  void setTimeout(std::chrono::milliseconds timeout) override { ranks_.set_timeout(timeout); }
  std::uint64_t getSequenceNumberForGroup() override { return calls_; }
  void abort() override { transport_->close(); }

  /// The other ranks may still need what is queued.
  void shutdown() override {
    ranks_.finish();
    transport_->close();
  }

  WorkPointer allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    return for_each(tensors, tensors, [&](const at::Tensor& x) {
      return ranks_.all_reduce(term_of(x, options.reduceOp), fold_of(options.reduceOp));
    });
  }

  WorkPointer allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) override {
    return allreduce(tensors, options);
  }

  WorkPointer reduce(Tensors& tensors, const c10d::ReduceOptions& options) override {
    return queue(options.rootRank == rank_ ? tensors : Tensors(), [&]() -> Ranks::Tensors {
      return {ranks_.all_reduce(term_of(only(tensors), options.reduceOp), fold_of(options.reduceOp))};
    });
  }

  WorkPointer broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    return for_each(tensors, tensors, [&](const at::Tensor& x) {
      return frit::broadcast(group_of(x), view_of(x), static_cast<int>(options.rootRank));
    });
  }

  WorkPointer allgather(std::vector<Tensors>& outputs, Tensors& inputs,
                        const c10d::AllgatherOptions& /*options*/) override {
    const Tensors& parts = one_for_each_rank(outputs.at(0));
    return queue(parts, [&] { return ranks_.all_gather(view_of(only(inputs)), views_of(parts)); });
  }

  WorkPointer _allgather_base(at::Tensor& output, at::Tensor& input,
                              const c10d::AllgatherOptions& options) override {
    Tensors outputs = {output};
    Tensors inputs = {input};
    return allgather_into_tensor_coalesced(outputs, inputs, options);
  }

  WorkPointer allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::AllgatherOptions& /*options*/) override {
    require_multiples(outputs, inputs);
    return for_each(outputs, inputs, [&](const at::Tensor& x) {
      return frit::all_gather(group_of(x), reshape(view_of(x), {x.numel()}));
    });
  }

  WorkPointer reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                             const c10d::ReduceScatterOptions& options) override {
    const Tensors& parts = one_for_each_rank(inputs.at(0));
    return queue({only(outputs)}, [&]() -> Ranks::Tensors {
      Ranks::Tensors lines;
      std::int64_t before = 0;
      for (int rank = 0; rank < size_; ++rank) {
        lines.push_back(reshape(term_of(parts[rank], options.reduceOp), {parts[rank].numel()}));
        if (rank < rank_) before += parts[rank].numel();
      }
      const auto is_alike = [&](const at::Tensor& part) { return part.numel() == parts[0].numel(); };
      const frit::Tensor whole = concatenate(lines, 0);
      const Ranks::Fold fold = fold_of(options.reduceOp);
      if (std::ranges::all_of(parts, is_alike)) return {ranks_.reduce_scatter(whole, fold)};
      return {slice(ranks_.all_reduce(whole, fold), 0, before, before + parts[rank_].numel())};
    });
  }

  WorkPointer _reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                                   const c10d::ReduceScatterOptions& options) override {
    Tensors outputs = {output};
    Tensors inputs = {input};
    return reduce_scatter_tensor_coalesced(outputs, inputs, options);
  }

  WorkPointer reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::ReduceScatterOptions& options) override {
    require_multiples(inputs, outputs);
    return for_each(outputs, inputs, [&](const at::Tensor& x) {
      return ranks_.reduce_scatter(term_of(x, options.reduceOp), fold_of(options.reduceOp));
    });
  }

  WorkPointer alltoall_base(at::Tensor& output, at::Tensor& input, std::vector<std::int64_t>& output_sizes,
                            std::vector<std::int64_t>& input_sizes,
                            const c10d::AllToAllOptions& /*options*/) override {
    if (output_sizes.empty() && input_sizes.empty())
      return for_each({output}, {input},
                      [&](const at::Tensor& x) { return all_to_all(group_of(x), view_of(x)); });
    const auto parts_of = [&](const at::Tensor& whole, const std::vector<std::int64_t>& sizes) {
      return one_for_each_rank(sizes.empty() ? whole.tensor_split(size_) : whole.split_with_sizes(sizes));
    };
    return exchange(parts_of(output, output_sizes), parts_of(input, input_sizes));
  }

  WorkPointer alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& /*options*/) override {
    return exchange(one_for_each_rank(outputs), one_for_each_rank(inputs));
  }

  WorkPointer gather(std::vector<Tensors>& outputs, Tensors& inputs,
                     const c10d::GatherOptions& options) override {
    return exchange(options.rootRank == rank_ ? one_for_each_rank(outputs.at(0)) : Tensors(),
                    at_rank(options.rootRank, inputs));
  }

  WorkPointer scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                      const c10d::ScatterOptions& options) override {
    return exchange(at_rank(options.rootRank, outputs),
                    options.rootRank == rank_ ? one_for_each_rank(inputs.at(0)) : Tensors());
  }

  WorkPointer send(Tensors& tensors, int to, int /*tag*/) override {
    return exchange({}, at_other_rank(to, tensors));
  }
  WorkPointer recv(Tensors& tensors, int from, int /*tag*/) override {
    return exchange(at_other_rank(from, tensors), {});
  }

  WorkPointer barrier(const c10d::BarrierOptions& options) override {
    const auto named =
        options.device && options.device->type() == device_type ? options.device : std::nullopt;
    const frit::Device device = ranks_.device().value_or(client_of(named).device());
    return call_frit([&] {
      frit::barrier(ranks_.group_on(device), device);
      return c10::make_intrusive<Work>(Tensors(), frit::GlobalFusionClient(device).record_event(), true);
    });
  }

 private:
  /// `compute` gives the elements of each output.
  WorkPointer queue(const Tensors& outputs, const std::function<Ranks::Tensors()>& compute) {
    static const frit::Stream arrivals = frit::Stream::named("collectives");
    ++calls_;
    return call_frit([&] {
      const Ranks::Tensors values = compute();
      const frit::StreamGuard guard(arrivals);
      Tensors results;
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (!outputs[i].defined()) continue;
        const frit::Tensor output = view_of(results.emplace_back(outputs[i]));
        TORCH_CHECK(output.dtype() == values[i].dtype(), "a collective cannot put ", to_string(values[i]),
                    " into ", to_string(output));
        assign(output, reshape(values[i], output.shape()));
        note_write(outputs[i], nullptr);
      }
      const auto device = results.empty() ? std::nullopt : std::optional(results[0].device());
      return c10::make_intrusive<Work>(results, client_of(device).record_event(), blocks_launches());
    });
  }

  WorkPointer for_each(const Tensors& outputs, const Tensors& inputs,
                       const std::function<frit::Tensor(const at::Tensor&)>& compute) {
    return queue(outputs, [&] {
      Ranks::Tensors values;
      for (const at::Tensor& input : inputs) values.push_back(compute(input));
      return values;
    });
  }

  WorkPointer exchange(const Tensors& outputs, const Tensors& inputs) {
    return queue(outputs, [&] { return ranks_.exchange(views_of(inputs), views_of(outputs)); });
  }

  frit::CollectiveGroup group_of(const at::Tensor& x) {
    return ranks_.group_on(client_of(x.device()).device());
  }

  Tensors one_for_each_rank(Tensors tensors) const {
    TORCH_CHECK(std::ssize(tensors) == size_, "a group of ", size_, " needs as many tensors, not ",
                tensors.size());
    return tensors;
  }

  Tensors at_rank(std::int64_t rank, const Tensors& tensors) const {
    TORCH_CHECK(rank >= 0 && rank < size_, "a group of ", size_, " has no rank ", rank);
    Tensors list(size_);
    list[rank] = only(tensors);
    return list;
  }

  Tensors at_other_rank(int rank, const Tensors& tensors) const {
    TORCH_CHECK(rank != rank_, "rank ", rank, " cannot exchange a message with itself");
    return at_rank(rank, tensors);
  }

  void require_multiples(const Tensors& wholes, const Tensors& parts) const {
    for (std::size_t i = 0; i < std::max(wholes.size(), parts.size()); ++i) {
      TORCH_CHECK(wholes.at(i).numel() == parts.at(i).numel() * size_, "a tensor of ", wholes[i].numel(),
                  " elements is not ", size_, " parts of ", parts[i].numel());
    }
  }

  std::shared_ptr<GlooTransport> transport_;
  Ranks ranks_;
  std::atomic<std::uint64_t> calls_ = 0;
};

/// Gives `group` the back end, which takes that of `carrier` for the CPU as its transport.
void add_backend(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                 const c10::intrusive_ptr<c10d::ProcessGroup>& carrier, double seconds) {
  const auto transport = std::make_shared<GlooTransport>(carrier->getBackend(c10::DeviceType::CPU));
  group->setBackend(device_type, c10d::ProcessGroup::BackendType::CUSTOM,
                    c10::make_intrusive<Backend>(transport, frit::Timeout(seconds)));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(frit, library) { library.def("add_backend", add_backend); }

}  // namespace torch_frit
