#include "devices/codegen/evaluator.h"

#include <array>
#include <limits>
#include <vector>

#include "devices/codegen/builder.h"
#include "devices/codegen/math/transcendental.h"
#include "devices/codegen/scalar_ops.h"
#include "ir/op_table.h"
#include "support/error.h"

namespace frit::codegen {

using ir::Step;

Value Site::evaluate(ir::ValueId id) {
  const ir::Instruction& step = kernel().code[id];
  switch (step.step) {
    case Step::scalar:
      return from_word(convert(argument(kernel().scalar_argument(step.slot)), DType::u64), step.dtype);
    case Step::position: return position(step.slot, step.dtype);
    case Step::load: {
      const Value moved_by = input(step, 0);
      return from_memory(load(id, moved_by, input(step, 1)), step.dtype);
    }
    case Step::compute: {
      std::vector<Value> inputs(ir::info_of(step.op).arity);
      for (int i = 0; i < std::ssize(inputs); ++i) inputs[i] = input(step, i);
      return compute(step, inputs);
    }
    case Step::weight: return math::weight(input(step, 0));
    case Step::check: return check(step);
    case Step::store: {
      const Value moved_by = input(step, 1);
      const Value stored = input(step, 0);
      if (step.op == OpCode::cast) {
        store(id, moved_by, to_memory(stored, step.dtype));
      } else {
        update(id, moved_by, stored);
      }
      return {};
    }
    default: fail<DeviceError>("a schedule left a fold to the evaluator");
  }
}

Value Site::fold(ir::ValueId id, Value running) {
  const ir::Instruction& step = kernel().code[id];
  const auto factor = [&](int side) {
    return widen(kernel(), step.inputs[side], input(step, side), step.dtype);
  };
  const Value first = factor(0);
  const Value combined =
      step.step == Step::dot ? multiply_add(first, factor(1), running) : combine(step, running, first);
  const Value inside = exists();
  return inside ? select(inside, combined, running) : combined;
}

Value Site::input(const ir::Instruction& step, int which) {
  return step.inputs[which] == ir::no_value ? Value() : value(step.inputs[which]);
}

void Site::update(ir::ValueId id, Value moved_by, Value value) const {
  const ir::Instruction& step = kernel().code[id];
  const Value before = from_memory(load(id, moved_by, {}), step.dtype);
  store(id, moved_by, to_memory(combine(step, before, value), step.dtype));
}

Value Site::compute(const ir::Instruction& step, std::span<const Value> inputs) const {
  // The last input has the op's dtype even for `where`.
  return emit_op(step.op, kernel().code[step.inputs[inputs.size() - 1]].dtype, step.dtype, inputs);
}

Value Site::check(const ir::Instruction& step) {
  const Value index = value(step.inputs[0]);
  Builder& builder = index.builder();
  const Value is_outside = convert(index, DType::u64) >= convert(input(step, 1), DType::u64);
  const Value inside = exists();
  const Value is_bad = inside ? is_outside & inside : is_outside;
  builder.rarely(any_lane(is_bad), [&] {
    // No bad index is 0, so the greatest as an unsigned number is one of them.
    Value worst = convert(select(is_bad, index, 0), DType::u64);
    for (int half = worst.lanes() / 2; half > 0; half /= 2) {
      worst = greater(extract(worst, 0, half), extract(worst, half, half));
    }
    const Pointer record = builder.pointer(argument(kernel().base_argument(step.slot)), DType::i64);
    record.store(builder.index(1));
    (record + 1).store(convert(worst, DType::i64));
  });
  return select(is_outside, 0, index);
}

Value widen(const ir::Kernel& kernel, ir::ValueId input, Value value, DType sums) {
  const DType own = kernel.code[input].dtype;
  return own == sums ? value : emit_op(OpCode::cast, own, sums, std::array{value});
}

Value multiply_add(Value a, Value b, Value c) {
  return is_float(c.dtype()) && c.builder().instructions().fma ? fma(a, b, c) : (a * b) + c;
}

Value identity_of(const ir::Instruction& fold, Builder& builder) {
  return builder.constant(ir::decode(ir::identity_of(fold.op, fold.dtype), fold.dtype), fold.dtype);
}

Value combine(const ir::Instruction& fold, Value a, Value b) {
  return emit_op(fold.op, fold.dtype, fold.dtype, std::array{a, b});
}

bool is_float_sum(const ir::Instruction& fold) {
  return fold.reduces() && fold.op == OpCode::add && is_float(fold.dtype);
}

CarriedSum carry(CarriedSum sum) {
  const Value total = sum.total + sum.run;
  // An infinity would leave a NaN behind.
  const Value is_finite = abs(total) < std::numeric_limits<double>::infinity();
  return {total, select(is_finite, sum.run - (total - sum.total), 0)};
}

}  // namespace frit::codegen
