#include "devices/codegen/instructions.h"

#include <array>
#include <limits>

#include "devices/codegen/builder.h"
#include "devices/codegen/scalar_ops.h"

namespace frit::codegen {

Value emit_compute(const ir::Kernel& kernel, const ir::Instruction& step, std::span<const Value> inputs) {
  // The last input has the op's dtype even for `where`.
  return emit_op(step.op, kernel.code[step.inputs[inputs.size() - 1]].dtype, step.dtype, inputs);
}

Value identity_of(const ir::Instruction& fold, Builder& builder) {
  return builder.constant(ir::decode(ir::identity_of(fold.op, fold.dtype), fold.dtype), fold.dtype);
}

Value combine(const ir::Instruction& fold, Value a, Value b) {
  return emit_op(fold.op, fold.dtype, fold.dtype, std::array{a, b});
}

bool is_float_sum(const ir::Instruction& fold) {
  return fold.step == ir::Step::reduce && fold.op == OpCode::add && is_float(fold.dtype);
}

CarriedSum carry(CarriedSum sum) {
  const Value total = sum.total + sum.run;
  // An infinity would leave a NaN behind.
  const Value is_finite = abs(total) < std::numeric_limits<double>::infinity();
  return {total, select(is_finite, sum.run - (total - sum.total), 0)};
}

}  // namespace frit::codegen
