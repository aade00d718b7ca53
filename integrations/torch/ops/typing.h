#pragma once

#include "lowering.h"

namespace torch_frit::ops {

/// Converts the arguments that `operands` has a bit for. A scalar among `tensors` becomes a tensor. Returns
/// the dtype that results must be rounded to, if the typing says.
std::optional<DType> convert_operands(Call& call, Typing typing, std::uint32_t operands,
                                      std::uint32_t tensors);

}  // namespace torch_frit::ops
