#pragma once

#include <frit/operation_ir.h>

#include "ir/op_table.h"

namespace frit::ir {

/// The types that an op works on.
struct Signature {
  DType value_dtype;  ///< Of the inputs that are neither a condition nor an index.
  DType result_dtype;
  Dims result_shape;

  /// What a scalar given as that input is converted to.
  DType scalar_dtype(const OpInfo& info, int input) const {
    return info.typing == Typing::select && input == 0 ? DType::boolean : value_dtype;
  }
};

/// Checks all that can be known before the op runs. Throws `InvalidArgument`, with the op, its operands and
/// the broken rule.
Signature validate(const OperationIr& op);

}  // namespace frit::ir
