#include <frit/client.h>

#include "ir/layout.h"
#include "runtime/server.h"
#include "runtime/transfers.h"
#include "support/error.h"

namespace frit {
namespace {

using detail::FusionServer;
using detail::Storage;

/// A queued custom op. It holds no handles, so that nothing but its own code is released on the server.
class CustomOp {
 public:
  CustomOp(const CustomOperationIr& op, Operation operation)
      : name_(op.name), operation_(std::move(operation)), read_count_(op.reads.size()) {
    if (!operation_) fail("{}: the op has no code", name_);
    for (const Tensor& tensor : op.reads) add(tensor, false);
    for (const Tensor& tensor : op.writes) add(tensor, true);
  }

  std::span<const streams::Use> uses() const { return uses_; }

  void run(FusionServer& server, const streams::StreamIdentity& stream) {
    runtime::FaultPointer fault;
    for (const streams::Use& use : uses().first(read_count_)) {
      if (!fault) fault = server.executor().fault_of(*use.storage);
    }
    try {
      if (!fault) call(server, server.rail_of(stream));
    } catch (...) {
      fault = std::make_shared<streams::Fault>();
      fault->message =
          fmt::format("the custom op {} failed: {}", name_, message_of(std::current_exception()));
      server.faults().add(fault, stream.number);
    }
    for (const streams::Use& use : uses().subspan(read_count_)) {
      if (!use.storage->contents.fault) runtime::set_fault(*use.storage, fault);
    }
  }

 private:
  void add(const Tensor& tensor, bool writes) {
    if (!tensor.defined()) fail("{}: it {} an undefined tensor", name_, writes ? "writes" : "reads");
    if (writes && ir::may_overlap_itself(tensor.layout())) {
      fail("{}: the destination {} overlaps itself", name_, to_string(tensor));
    }
    uses_.push_back({Storage::of(tensor.handle()), writes});
    views_.push_back({nullptr, tensor.dtype(), tensor.layout()});
  }

  void call(FusionServer& server, devices::Rail rail) {
    devices::Backend& backend = server.backend();
    server.executor().with_room([&] {
      for (std::size_t i = 0; i < uses_.size(); ++i) {
        views_[i].buffer = runtime::memory_of(*uses_[i].storage, backend.allocator(), rail);
      }
    });
    const auto accesses = [&] {
      std::vector<devices::BlockUse> all(views_.size());
      for (std::size_t i = 0; i < all.size(); ++i) all[i] = {views_[i].buffer, i >= read_count_};
      return all;
    };
    const std::span<const NativeTensor> views = views_;
    const OperationContext context = {server.device(), backend.native_stream(rail), views.first(read_count_),
                                      views.subspan(read_count_)};
    backend.rails().order(rail, accesses, [&] { backend.run_native([&] { operation_(context); }); });
  }

  std::string name_;
  Operation operation_;
  std::size_t read_count_;
  std::vector<streams::Use> uses_;  ///< The reads, then the writes.
  std::vector<NativeTensor> views_;
};

}  // namespace

std::vector<Tensor> GlobalFusionClient::register_op(Stream stream, CustomOperationIr op,
                                                    Operation operation) const {
  const auto custom = std::make_shared<CustomOp>(op, std::move(operation));
  const auto run = [custom, server = server_](const streams::Batch& batch) {
    custom->run(*server, *batch.stream);
  };
  streams::DeviceQueues& queues = server_->queues();
  server_->dispatcher().start(queues.submit_repeatable(queues.queue_of(stream), custom->uses(), run));
  return std::move(op.writes);
}

}  // namespace frit
