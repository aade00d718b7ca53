#pragma once

#include <ATen/core/boxing/OperatorKernel.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

#include "values.h"

namespace c10 {
class OperatorHandle;
}

namespace torch_frit {

/// Runs one overload through a row of the tables. The schema says which arguments get the results.
class Kernel final : public c10::OperatorKernel {
 public:
  /// `complex` is the row for calls with a complex input, or null.
  Kernel(const c10::FunctionSchema& schema, const ops::Lowering& real, const ops::Lowering* complex);

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) const;

 private:
  c10::Device device_of(std::span<const c10::IValue> arguments, const c10::OperatorHandle& op) const;
  /// Sets the origin of the first result.
  ops::Values run(std::span<const c10::IValue> arguments, c10::Device device, ops::Origin& origin) const;
  ops::Values compute(const ops::Lowering& row, ops::Call& call, std::span<const c10::IValue> arguments,
                      c10::Device device) const;
  void write(const ops::Lowering& row, ops::Values& results, const ops::Call& call,
             std::span<const c10::IValue> arguments) const;

  const ops::Lowering& real_;
  const ops::Lowering* complex_;
  std::string name_;  ///< Without its namespace or overload.
  std::vector<Role> roles_;
  std::vector<std::size_t> destinations_;  ///< The positions of `out=` arguments, or that of `self` in place.
  std::vector<bool> returns_tensor_;
  bool is_in_place_;
};

}  // namespace torch_frit
