#pragma once

#include <frit/operation_ir.h>

#include "ir/op_table.h"

namespace frit::ir {

/// The types that an op works on.
struct Signature {
  DType value_dtype;  ///< Of the inputs that are neither a condition nor an index.
  DType result_dtype;
  std::int64_t result_count;

  /// What a scalar given as that input is converted to.
  DType scalar_dtype(const OpInfo& info, int input) const {
    return info.typing == Typing::select && input == 0 ? DType::boolean : value_dtype;
  }
};

/// Most ops are plain: arithmetic on a tensor, or on a tensor and a scalar or another of its dtype, with a
/// new result. Such an op is valid if its tensors have one shape. Returns the first of them, or null for any
/// other op.
inline const Tensor* model_of_plain_op(const OperationIr& op) {
  if (static_cast<std::size_t>(op.code) >= op_table.size()) return nullptr;
  const OpInfo& info = info_of(op.code);
  const auto& [first, second, third] = op.inputs;
  const auto is_given = [](const Operand& input) { return input.is_tensor() || input.is_scalar(); };
  if (info.kind != OpKind::elementwise || info.typing != Typing::uniform || op.destination != nullptr ||
      op.shape != nullptr || op.dtype || !is_given(first) || is_given(third) ||
      info.arity != (is_given(second) ? 2 : 1)) {
    return nullptr;
  }
  const Operand& leader = first.is_tensor() ? first : second;
  if (!leader.is_tensor()) return nullptr;
  const Tensor& model = leader.tensor();
  const bool is_plain =
      model.defined() && info.dtypes.contains(model.dtype()) &&
      (!second.is_tensor() || (second.tensor().defined() && second.tensor().dtype() == model.dtype()));
  return is_plain ? &model : nullptr;
}

/// Checks all that can be known before the op runs, and writes the result's layout into a blank one. Throws
/// `InvalidArgument`, with the op, its operands and the broken rule.
Signature validate(const OperationIr& op, Layout& result);

}  // namespace frit::ir
