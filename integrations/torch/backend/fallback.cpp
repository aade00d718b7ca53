#include "fallback.h"

#include <mutex>

#include <ATen/core/dispatch/Dispatcher.h>

#include "host_call.h"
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
  HostCall(op, stack).run();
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
