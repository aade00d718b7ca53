#pragma once

#include <span>
#include <vector>

#include <ATen/core/Tensor.h>
#include <ATen/core/stack.h>
#include <frit/operation.h>

namespace c10 {
class OperatorHandle;
}

namespace torch_frit {

/// One call of the CPU's kernel for an op whose tensors are on the device.
///
/// On the CPU back end, an ATen op runs as a custom op of Frit's, on the tensors' own memory, and its results
/// are adopted. Others get copies: their kernels may be Python, which must not run on Frit's server.
class HostCall {
 public:
  HostCall(const c10::OperatorHandle& op, torch::jit::Stack& stack);

  /// Replaces the arguments on the stack with the results.
  void run();

 private:
  struct Operand {
    at::Tensor original;
    at::Tensor host;
    bool is_changed = false;
    bool is_in_place = false;  ///< Whether the kernel has left its result in the original's memory.
  };

  std::span<c10::IValue> values() const { return std::span(stack_).subspan(first_); }
  Operand& operand_for(const at::Tensor& original);
  bool shares_memory() const;

  void call_kernel();
  bool try_to_run_in_place();
  void run_in(const frit::OperationContext& context);
  void write_back(const Operand& operand) const;
  at::Tensor to_device(const at::Tensor& result) const;

  const c10::OperatorHandle& op_;
  torch::jit::Stack& stack_;
  std::size_t first_;
  c10::Device device_;
  std::vector<Operand> operands_;
};

}  // namespace torch_frit
