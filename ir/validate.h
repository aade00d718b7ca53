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

/// Checks all that can be known before the op runs, and writes the result's layout into a blank one. Throws
/// `InvalidArgument`, with the op, its operands and the broken rule.
Signature validate(const OperationIr& op, Layout& result);

}  // namespace frit::ir
