#pragma once

#include <ATen/core/boxing/OperatorKernel.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

#include "../ops/lowering.h"

namespace c10 {
class OperatorHandle;
}

namespace torch_frit {

/// Runs one overload through a row of the tables. The schema says which arguments get the results.
class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(const c10::FunctionSchema& schema, const ops::Lowering& lowering);

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) const;

 private:
  /// What a value alone does not say about a parameter.
  enum class Role : std::uint8_t { plain, dtype, tensors, indices, written };

  static Role role_of(const c10::Argument& parameter);

  c10::Device device_of(std::span<const c10::IValue> arguments, const c10::OperatorHandle& op) const;
  static ops::Value value_of(const c10::IValue& argument, Role role, c10::Device device, ops::Call& call);
  ops::Values compute(ops::Call& call, std::span<const c10::IValue> arguments, c10::Device device) const;
  void write(ops::Values& results, const ops::Call& call, std::span<const c10::IValue> arguments) const;

  const ops::Lowering& lowering_;
  std::string name_;  ///< Without its namespace or overload.
  std::vector<Role> roles_;
  std::vector<std::size_t> destinations_;  ///< The positions of `out=` arguments, or that of `self` in place.
  std::vector<bool> returns_tensor_;
  bool is_in_place_;
};

}  // namespace torch_frit
