#include "runtime/custom_op.h"

#include <fmt/ranges.h>
#include <frit/profiler.h>

#include "ir/layout.h"
#include "ir/print.h"
#include "runtime/server.h"
#include "runtime/transfers.h"
#include "support/error.h"

namespace frit {
namespace runtime {

CustomOp::CustomOp(detail::FusionServer& server, const CustomOperationIr& op, Operation operation)
    : server_(&server) {
  if (!operation) fail("{}: the op has no code", op.name);
  Definition definition = {op.name, std::move(operation), current_range(), op.reads.size()};
  for (const bool writes : {false, true}) {
    for (const Tensor& tensor : writes ? op.writes : op.reads) {
      if (!tensor.defined()) fail("{}: it {} an undefined tensor", op.name, writes ? "writes" : "reads");
      if (writes && ir::may_overlap_itself(tensor.layout())) {
        fail("{}: the destination {} overlaps itself", op.name, to_string(tensor));
      }
      definition.views.push_back({nullptr, tensor.dtype(), tensor.layout()});
    }
  }
  definition_ = std::make_shared<Definition>(std::move(definition));
}

std::vector<streams::Use> CustomOp::uses_of(const CustomOperationIr& op) {
  std::vector<streams::Use> uses;
  for (const Tensor& tensor : op.reads) uses.push_back({streams::Storage::of(tensor.handle()), false});
  for (const Tensor& tensor : op.writes) uses.push_back({streams::Storage::of(tensor.handle()), true});
  return uses;
}

void CustomOp::operator()(const streams::Batch& batch) const {
  FaultPointer fault;
  for (const streams::Use use : batch.uses) {
    if (!fault && !use.writes) fault = server_->executor().fault_of(*use.storage);
  }
  try {
    if (!fault) call(batch);
  } catch (...) {
    fault = std::make_shared<streams::Fault>();
    fault->message = fmt::format("{}the custom op {} failed: {}", prefix_for(definition_->range.get()),
                                 definition_->name, message_of(std::current_exception()));
    server_->faults().add(fault, batch.stream->number);
  }
  for (const streams::Use use : batch.uses) {
    if (use.writes && !use.storage->contents.fault) set_fault(*use.storage, fault);
  }
}

void CustomOp::call(const streams::Batch& batch) const {
  devices::Backend& backend = server_->backend();
  const devices::Rail rail = server_->rail_of(*batch.stream);
  std::vector<NativeTensor> views = definition_->views;
  server_->executor().with_room([&] {
    for (std::size_t i = 0; i < views.size(); ++i) {
      views[i].buffer = memory_of(*batch.uses[i].storage, backend.allocator(), rail);
    }
  });
  const auto accesses = [&] {
    std::vector<devices::BlockUse> all(views.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = {views[i].buffer, batch.uses[i].writes};
    return all;
  };
  const OperationContext context = {server_->device(), backend.native_stream(rail),
                                    std::span(views).first(definition_->read_count),
                                    std::span(views).subspan(definition_->read_count)};
  const auto run = [&] {
    backend.rails().order(rail, accesses,
                          [&] { backend.run_native([&] { definition_->operation(context); }); });
  };
  server_->plans().inspector().run_custom_op([&] { return describe(); }, *batch.stream, std::cref(run));
}

PlanExplanation CustomOp::describe() const {
  const auto& [name, operation, range, read_count, views] = *definition_;
  KernelExplanation kernel = {
      .form = "custom", .ops = {0}, .label = range ? range->path : "", .reason = "it is a custom op"};
  std::vector<std::string> types;
  for (const NativeTensor& view : views) {
    const std::int64_t bytes = view.layout.element_count() * size_of(view.dtype);
    if (types.size() < read_count) {
      kernel.cost.operand_bytes.push_back(bytes);
    } else {
      kernel.cost.output_bytes += bytes;
    }
    kernel.cost.bytes_accessed += bytes;
    types.push_back(ir::type_text(view.dtype, view.layout.sizes));
  }
  kernel.cost.optimal_seconds =
      static_cast<double>(kernel.cost.bytes_accessed) / server_->backend().properties().peak_bytes_per_second;
  const std::string text = fmt::format("{}{}{}({})", fmt::join(std::span(types).subspan(read_count), ", "),
                                       views.size() > read_count ? " = " : "", name,
                                       fmt::join(std::span(types).first(read_count), ", "));
  return {{text}, {kernel}, kernel.cost, {names_of(range.get())}};
}

}  // namespace runtime

using runtime::CustomOp;

std::vector<Tensor> GlobalFusionClient::register_op(Stream stream, CustomOperationIr op,
                                                    Operation operation) const {
  const CustomOp code(*server_, op, std::move(operation));
  streams::DeviceQueues& queues = server_->queues();
  server_->dispatcher().start(queues.submit_repeatable(queues.queue_of(stream), CustomOp::uses_of(op), code));
  return std::move(op.writes);
}

std::vector<Tensor> GlobalFusionClient::register_op(Stream stream, CustomOperationIr op, Operation operation,
                                                    const OperationMeaning& meaning) const {
  if (!meaning) fail("{}: the op's meaning is empty", op.name);
  const CustomOp code(*server_, op, std::move(operation));
  const auto register_meaning = [&] {
    std::vector<Tensor> values = meaning(op.reads);
    if (values.size() != op.writes.size()) {
      fail("{}: its meaning gives {} values for {} writes", op.name, values.size(), op.writes.size());
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!values[i].defined() || values[i].dtype() != op.writes[i].dtype() ||
          values[i].shape() != op.writes[i].shape()) {
        fail("{}: its meaning gives {} for a write of {}", op.name, to_string(values[i]),
             to_string(op.writes[i]));
      }
      // An earlier write must not change it.
      if (std::ranges::count(std::span(op.writes).first(i), values[i].handle(), &Tensor::handle) > 0) {
        values[i] = register_op(stream, {OpCode::cast, {values[i]}});
      }
    }
    for (std::size_t i = 0; i < values.size(); ++i)
      register_op(stream, {OpCode::cast, {values[i]}, &op.writes[i]});
  };
  const StreamGuard on_stream(stream);
  const DeviceGuard on_device(device());
  const NvtxRange range = nvtx_range(op.name);
  streams::DeviceQueues& queues = server_->queues();
  queues.enqueue_with_alternative(queues.queue_of(stream), register_meaning, CustomOp::uses_of(op), code);
  return std::move(op.writes);
}

}  // namespace frit
