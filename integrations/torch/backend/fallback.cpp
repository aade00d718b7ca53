#include "fallback.h"

#include <mutex>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/hash.h>

#include "devices.h"
#include "generator.h"
#include "library.h"
#include "registration.h"
#include "tensors.h"

namespace torch_frit {
namespace {

struct Counts {
  std::mutex mutex;
  std::map<std::string, std::int64_t> by_name;
};

Counts& counts() {
  static auto* const instance = new Counts;
  return *instance;
}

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

/// One call, on the host.
class HostCall {
 public:
  void move_to_host(const c10::Argument& argument, c10::IValue& value) {
    if (value.isDevice() && value.toDevice().type() == device_type) {
      device_ = value.toDevice();
      value = c10::Device(c10::DeviceType::CPU);
    } else if (argument.name() == "generator") {
      value = seeded_from(value.toOptional<at::Generator>());
    }
    replace_tensors(value, [&](const at::Tensor& tensor) { return host_copy(tensor, is_written(argument)); });
  }

  void write_back() const {
    for (const auto& [original, host, is_changed] : copies_) {
      if (!is_changed) continue;
      if (original.sizes() != host.sizes()) {
        original.resize_(host.sizes());
        if (host.is_non_overlapping_and_dense()) original.as_strided_(host.sizes(), host.strides());
      }
      original.copy_(host);
    }
  }

  void move_to_device(c10::IValue& result) const {
    replace_tensors(result, [&](const at::Tensor& tensor) {
      for (const Copy& copy : copies_) {
        if (copy.is_changed && copy.host.is_same(tensor)) return copy.original;
      }
      return tensor.to(device_);
    });
  }

 private:
  struct Copy {
    at::Tensor original;
    at::Tensor host;
    bool is_changed;
  };

  at::Tensor host_copy(const at::Tensor& tensor, bool is_changed) {
    if (tensor.device().type() != device_type) return tensor;
    device_ = tensor.device();
    auto copy =
        std::ranges::find_if(copies_, [&](const Copy& known) { return known.original.is_same(tensor); });
    if (copy == copies_.end()) copy = copies_.insert(copy, {tensor, tensor.cpu(), false});
    copy->is_changed |= is_changed;
    return copy->host;
  }

  /// So that the device's generator decides what the CPU draws, as it does for other ops.
  at::Generator seeded_from(const std::optional<at::Generator>& given) const {
    const HeldGenerator generator(given, device_);
    frit::Generator& state = generator.state();
    return at::detail::createCPUGenerator(c10::hash_combine(c10::twang_mix64(state.seed), state.counter++));
  }

  c10::Device device_ = device_type;
  std::vector<Copy> copies_;
};

void without_lowering(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  run_on_cpu(op, *stack, "it has no lowering");
}

}  // namespace

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack& stack, std::string_view reason) {
  const c10::FunctionSchema& schema = op.schema();
  const std::string name = c10::toString(op.operator_name());
  for (const c10::Argument& result : schema.returns()) {
    TORCH_CHECK_NOT_IMPLEMENTED(result.alias_info() == nullptr || result.alias_info()->isWrite(), name,
                                " makes a view, which frit does not support");
  }
  const c10::impl::ExcludeDispatchKeyGuard plain(c10::autocast_dispatch_keyset);
  const c10::AutoGradMode unrecorded(false);
  const std::size_t first = stack.size() - schema.arguments().size();
  HostCall call;
  for (std::size_t i = first; i < stack.size(); ++i)
    call.move_to_host(schema.arguments()[i - first], stack[i]);
  op.callBoxed(stack);
  call.write_back();
  for (std::size_t i = first; i < stack.size(); ++i) call.move_to_device(stack[i]);
  count_fallback(name, reason);
}

void count_fallback(const std::string& name, std::string_view reason) {
  std::unique_lock lock(counts().mutex);
  if (counts().by_name[name]++ > 0) return;
  lock.unlock();
  TORCH_WARN("frit: ", name, " falls back to the CPU: ", reason);
}

std::map<std::string, std::int64_t> counted_fallbacks() {
  const std::scoped_lock lock(counts().mutex);
  return counts().by_name;
}

void register_fallback() {
  new_library("_", dispatch_key).fallback(torch::CppFunction::makeFromBoxedFunction<without_lowering>());
}

}  // namespace torch_frit
