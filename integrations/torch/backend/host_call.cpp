#include "host_call.h"

#include <algorithm>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/hash.h>

#include "allocation.h"
#include "call.h"
#include "devices.h"
#include "generator.h"
#include "interpreter.h"
#include "origins.h"
#include "tensors.h"

namespace torch_frit {
namespace {

/// Replaces the tensor in a value, or each of those in a list.
template <class Replace>
void replace_tensors(c10::IValue& value, const Replace& replace) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = replace(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    c10::impl::GenericList list(value.toList().elementType());
    for (c10::IValue element : value.toListRef()) {
      replace_tensors(element, replace);
      list.push_back(std::move(element));
    }
    value = list;
  }
}

bool is_written(const c10::Argument& argument) {
  // The schemas of batch norm do not admit that it updates its statistics.
  return (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) ||
         argument.name().starts_with("running_");
}

/// So that the device's generator decides what the CPU draws, as it does for other ops.
at::Generator seeded_from(const std::optional<at::Generator>& given, c10::Device device) {
  const HeldGenerator generator(given, device);
  frit::Generator& state = generator.state();
  return at::detail::createCPUGenerator(c10::hash_combine(c10::twang_mix64(state.seed), state.counter++));
}

/// A host tensor that views those bytes as `model` does its own. If it is resized, it moves out of them.
at::Tensor host_view(const at::Tensor& model, const frit::NativeTensor& bytes) {
  const c10::Storage storage(c10::Storage::use_byte_size_t(), byte_span(model),
                             c10::DataPtr(bytes.data<void>(), c10::DeviceType::CPU), c10::GetCPUAllocator(),
                             true);
  at::Tensor host = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), model.dtype());
  host.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides());
  host._set_conj(model.is_conj());
  host._set_neg(model.is_neg());
  return host;
}

bool are_viewed_alike(const at::Tensor& a, const at::Tensor& b) {
  return a.sizes() == b.sizes() && a.strides() == b.strides() && a.is_conj() == b.is_conj() &&
         a.is_neg() == b.is_neg();
}

/// Whether the tensor is all that its storage holds, and nobody else can see either.
bool can_be_given_away(const at::Tensor& host) {
  return host.is_cpu() && host.layout() == c10::kStrided && !host.is_quantized() && !host.is_nested() &&
         host.numel() > 0 && host.storage().use_count() == 1 && host.storage().resizable() &&
         host.is_non_overlapping_and_dense() && host.nbytes() == host.storage().nbytes();
}

frit::TensorHandle adopt_bytes(const at::Tensor& host, c10::Device device) {
  return client_of(device).register_tensor_handle(
      {host.mutable_data_ptr(), byte_span(host), [owner = host.storage()](void* /*data*/) {}});
}

}  // namespace

HostCall::HostCall(const c10::OperatorHandle& op, torch::jit::Stack& stack)
    : op_(op), stack_(stack), first_(stack.size() - op.schema().arguments().size()), device_(device_type) {
  const c10::Argument* parameter = op.schema().arguments().data();
  for (c10::IValue& value : values()) {
    if (value.isDevice() && value.toDevice().type() == device_type) {
      device_ = value.toDevice();
      value = c10::Device(c10::DeviceType::CPU);
    } else if (parameter->name() == "generator") {
      value = seeded_from(value.toOptional<at::Generator>(), device_);
    }
    replace_tensors(value, [&](const at::Tensor& tensor) {
      if (tensor.device().type() != device_type) return tensor;
      device_ = tensor.device();
      operand_for(tensor).is_changed |= is_written(*parameter);
      return tensor;
    });
    ++parameter;
  }
  device_.set_index(index_of(device_));
}

HostCall::Operand& HostCall::operand_for(const at::Tensor& original) {
  const auto known =
      std::ranges::find_if(operands_, [&](const Operand& each) { return each.original.is_same(original); });
  return known != operands_.end() ? *known : operands_.emplace_back(original);
}

bool HostCall::shares_memory() const {
  const auto is_here = [&](const Operand& each) { return each.original.device() == device_; };
  return all_hardware()[0].type == frit::DeviceType::cpu && op_.schema().name().starts_with("aten::") &&
         std::ranges::all_of(operands_, is_here);
}

void HostCall::run() {
  if (!shares_memory() || !try_to_run_in_place()) {
    for (Operand& operand : operands_) operand.host = operand.original.cpu();
    call_kernel();
  }
  for (const Operand& operand : operands_) {
    if (operand.is_changed) write_back(operand);
  }
  for (c10::IValue& result : values())
    replace_tensors(result, [&](const at::Tensor& host) { return to_device(host); });
}

void HostCall::call_kernel() {
  const c10::impl::ExcludeDispatchKeyGuard plain(c10::autocast_dispatch_keyset);
  const c10::AutoGradMode unrecorded(false);
  for (c10::IValue& value : values()) {
    replace_tensors(value, [&](const at::Tensor& tensor) {
      return tensor.device().type() == device_type ? operand_for(tensor).host : tensor;
    });
  }
  op_.callBoxed(stack_);
}

/// False if an operand has failed, which a read of it then reports.
bool HostCall::try_to_run_in_place() {
  frit::CustomOperationIr uses = {op_.schema().name()};
  for (const Operand& operand : operands_) {
    uses.reads.push_back(bytes_of(operand.original));
    if (operand.is_changed) uses.writes.push_back(uses.reads.back());
  }
  bool has_run = false;
  std::exception_ptr error;
  c10::WarningHandler* const warnings = c10::WarningUtils::get_warning_handler();
  const auto code = [&](const frit::OperationContext& context) {
    has_run = true;
    const c10::WarningUtils::WarningHandlerGuard as_the_caller(warnings);
    try {
      run_in(context);
    } catch (...) {
      error = std::current_exception();
    }
  };
  call_frit([&] {
    const frit::GlobalFusionClient client = client_of(device_);
    // The code refers to this frame, so only the wait before it may be cut short.
    client.record_event().wait();
    const SignalsHeldBack until_it_has_run;
    client.register_op(frit::Stream::current(), std::move(uses), code);
    client.record_event().wait();
  });
  if (error) std::rethrow_exception(error);
  return has_run;
}

void HostCall::run_in(const frit::OperationContext& context) {
  at::internal::lazy_init_num_threads();
  for (std::size_t i = 0; i < operands_.size(); ++i)
    operands_[i].host = host_view(operands_[i].original, context.reads[i]);
  call_kernel();

  // The memory is lent only for this call.
  for (c10::IValue& result : values()) {
    replace_tensors(result, [&](const at::Tensor& host) {
      const auto is_written_one = [&](const Operand& each) {
        return each.is_changed && each.host.is_same(host);
      };
      const auto is_under = [&](const Operand& each) {
        return host.has_storage() && each.host.is_alias_of(host);
      };
      return std::ranges::none_of(operands_, is_written_one) && std::ranges::any_of(operands_, is_under)
                 ? host.clone()
                 : host;
    });
  }
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    auto& [original, host, is_changed, is_in_place] = operands_[i];
    if (!is_changed || host.storage().data() != context.reads[i].data<void>()) continue;
    is_in_place = are_viewed_alike(host, original) && host.storage_offset() == 0;
    const c10::Storage& storage = host.storage();
    if (!is_in_place)
      storage.set_data_ptr_noswap(c10::GetCPUAllocator()->clone(storage.data(), storage.nbytes()));
  }
}

void HostCall::write_back(const Operand& operand) const {
  const auto& [original, host, is_changed, is_in_place] = operand;
  if (is_in_place) return note_write(original, nullptr);
  if (original.sizes() != host.sizes()) {
    original.resize_(host.sizes());
    if (host.is_non_overlapping_and_dense()) original.as_strided_(host.sizes(), host.strides());
  }
  if (shares_memory() && are_viewed_alike(host, original) && can_be_given_away(host) &&
      Allocation::find(original.storage().data_ptr()).allocation.try_take_over(adopt_bytes(host, device_))) {
    return note_upload(original, host);
  }
  original.copy_(host);
}

at::Tensor HostCall::to_device(const at::Tensor& result) const {
  for (const Operand& operand : operands_) {
    if (operand.is_changed && operand.host.is_same(result)) return operand.original;
  }
  if (!shares_memory() || result.is_conj() || result.is_neg() || !can_be_given_away(result))
    return result.to(device_);
  at::Tensor adopted = at::empty_strided(result.sizes(), result.strides(), result.options().device(device_));
  Allocation::find(adopted.storage().data_ptr()).allocation.try_take_over(adopt_bytes(result, device_));
  note_upload(adopted, result);
  return adopted;
}

}  // namespace torch_frit
