#include "ir/validate.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "ir/layout.h"
#include "ir/print.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace frit::ir {
namespace {

class Validator {
 public:
  Validator(const OperationIr& op, const OpInfo& info) : op_(op), info_(info) {}

  [[gnu::noinline]] Signature run(Layout& result) const {
    check_operands();
    const DType values = value_dtype();
    const DType dtype = result_dtype(values);
    infer_shape(result.sizes);
    if (op_.destination == nullptr) {
      checked_count(result.sizes);
      return {values, dtype, lay_out(result)};
    }
    check_destination(dtype, result.sizes);
    result = op_.destination->layout();
    return {values, dtype, result.element_count()};
  }

 private:
  template <class... Args>
  [[noreturn, gnu::cold, gnu::noinline]] void reject(fmt::format_string<Args...> rule, Args&&... args) const {
    std::string inputs;
    for (const Operand& input : op_.inputs) {
      if (!input.is_tensor() && !input.is_scalar()) continue;
      inputs += inputs.empty() ? "" : ", ";
      inputs += input.is_tensor() ? type_text(input.tensor().dtype(), input.tensor().shape()) : "scalar";
    }
    fail("{}({}): {}", info_.name, inputs, fmt::format(rule, std::forward<Args>(args)...));
  }

  void check_operands() const {
    for (int i = 0; i < 3; ++i) {
      const Operand& input = op_.inputs[i];
      if ((input.is_tensor() || input.is_scalar()) != (i < info_.arity)) {
        reject("it takes {} inputs", info_.arity);
      }
      if (input.is_tensor() && !input.tensor().defined()) {
        fail("{}: input {} is an undefined tensor", info_.name, i);
      }
      const bool takes_scalar =
          info_.kind == OpKind::elementwise || (info_.kind == OpKind::scatter && i == 0);
      if (info_.kind == OpKind::offset && i > 0) {
        if (!input.is_scalar()) reject("input {} must be a scalar", i);
      } else if (input.is_scalar() && !takes_scalar) {
        reject("input {} must be a tensor", i);
      }
    }
    if (op_.precision > Precision::bf16) reject("there is no precision {}", static_cast<int>(op_.precision));
    if (op_.destination != nullptr && !op_.destination->defined()) {
      reject("the destination is an undefined tensor");
    }
    if (op_.dtype && static_cast<std::size_t>(*op_.dtype) >= all_dtypes.size()) {
      reject("its dtype is unknown");
    }
  }

  std::optional<DType> requested_dtype() const {
    return op_.destination != nullptr && !op_.dtype ? op_.destination->dtype() : op_.dtype;
  }

  DType value_dtype() const {
    std::optional<DType> shared;
    for (int i = 0; i < info_.arity; ++i) {
      if (!op_.inputs[i].is_tensor()) continue;
      const DType dtype = op_.inputs[i].tensor().dtype();
      if (info_.typing == Typing::select && i == 0) {
        if (dtype != DType::boolean) reject("the condition must be bool");
      } else if (info_.typing == Typing::indexed && i == 1) {
        if (!is_integer(dtype)) reject("the indices must be integers");
      } else if (shared.value_or(dtype) != dtype) {
        reject("the dtypes differ; cast one input");
      } else {
        shared = dtype;
      }
    }
    if (info_.kind == OpKind::iota) return DType::i64;
    if (!shared && info_.typing != Typing::predicate) shared = requested_dtype();
    if (!shared) reject("scalars alone do not give it a dtype");
    if (!info_.dtypes.contains(*shared)) reject("it needs {}", info_.dtypes.description);
    return *shared;
  }

  DType result_dtype(DType values) const {
    if (info_.typing == Typing::convert) return requested_dtype().value_or(values);
    if (info_.kind == OpKind::contract && requested_dtype() == compute_dtype(values))
      return compute_dtype(values);
    DType dtype = info_.typing == Typing::predicate ? DType::boolean : values;
    if (info_.typing == Typing::positions) dtype = DType::i64;
    if (op_.dtype.value_or(dtype) != dtype) {
      reject("it gives {}, not {}", name_of(dtype), name_of(*op_.dtype));
    }
    return dtype;
  }

  const Dims& shape_of(int input) const { return op_.inputs[input].tensor().shape(); }

  void broadcast(Dims& shape, const Dims& other) const {
    while (shape.size() < other.size()) shape.insert(0, 1);
    for (int back = 1; back <= other.size(); ++back) {
      std::int64_t& size = shape[shape.size() - back];
      const std::int64_t other_size = other[other.size() - back];
      if (size != other_size && size != 1 && other_size != 1) {
        reject("sizes {} and {} do not broadcast", size, other_size);
      }
      if (size == 1) size = other_size;
    }
  }

  void broadcast_inputs(Dims& shape) const {
    for (int i = 0; i < info_.arity; ++i) {
      if (!op_.inputs[i].is_tensor()) continue;
      if (shape.empty()) {
        shape = shape_of(i);
      } else if (shape != shape_of(i)) {
        broadcast(shape, shape_of(i));
      }
    }
  }

  void infer_shape(Dims& shape) const {
    if (info_.kind == OpKind::gather) {
      infer_gather(shape);
      return;
    }
    if (info_.kind == OpKind::segments) {
      infer_segments(shape);
      return;
    }
    if (info_.kind == OpKind::offset) check_indexed_size();
    broadcast_inputs(shape);
    switch (info_.kind) {
      case OpKind::reduce:
      case OpKind::contract: reduce_axes(shape); break;
      case OpKind::scan: single_axis(shape.size()); break;
      case OpKind::scatter: infer_scatter(shape); break;
      case OpKind::sort: shorten_to_request(shape); break;
      default: stretch_to_request(shape);
    }
  }

  const Dims* requested_shape() const {
    return op_.destination != nullptr ? &op_.destination->shape() : op_.shape;
  }

  void shorten_to_request(Dims& shape) const {
    const int axis = single_axis(shape.size());
    const Dims* requested = requested_shape();
    if (requested == nullptr) return;
    if (requested->size() == shape.size()) shape[axis] = std::min(shape[axis], (*requested)[axis]);
    if (shape != *requested)
      reject("the shape {} is not its own, cut short along axis {}", to_string(*requested), axis);
  }

  void stretch_to_request(Dims& shape) const {
    const Dims* requested = requested_shape();
    if (requested == nullptr || shape == *requested) return;
    const Dims inputs = shape;
    if (!broadcasts_to(inputs, *requested)) {
      reject("the shape {} does not broadcast to {}", to_string(inputs), to_string(*requested));
    }
    shape = *requested;
  }

  void check_axes(int rank) const {
    if (op_.axes > low_bits(rank)) reject("there is no axis {}", std::bit_width(op_.axes) - 1);
  }

  int single_axis(int rank) const {
    check_axes(rank);
    if (!std::has_single_bit(op_.axes)) reject("it works along exactly one axis");
    return std::countr_zero(op_.axes);
  }

  void reduce_axes(Dims& shape) const {
    check_axes(shape.size());
    checked_count(shape);
    const bool needs_element = op_.code == OpCode::reduce_min || op_.code == OpCode::reduce_max;
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if (!has_bit(op_.axes, axis)) continue;
      if (needs_element && shape[axis] == 0) reject("axis {} is empty", axis);
      if (op_.keep_dims) {
        shape[axis] = 1;
      } else {
        shape.erase(axis);
      }
    }
  }

  void infer_gather(Dims& shape) const {
    shape = shape_of(0);
    if (shape_of(1).size() != shape.size()) reject("the source and the indices must have the same rank");
    const int axis = single_axis(shape.size());
    shape[axis] = 1;
    broadcast(shape, shape_of(1));
    if (shape_of(0)[axis] == 0 && checked_count(shape) > 0) {
      reject("axis {} is empty, so no index is valid", axis);
    }
  }

  void infer_segments(Dims& shape) const {
    shape = shape_of(0);
    if (shape_of(1).size() != 1) reject("the cuts must be a vector");
    std::int64_t& size = shape[single_axis(shape.size())];
    size = checked_count(shape_of(1)) + 1;
  }

  void check_indexed_size() const {
    const auto size = op_.inputs[1].scalar().as<std::int64_t>();
    if (size < 0) reject("the size {} is negative", size);
    if (size == 0 && op_.inputs[0].tensor().element_count() > 0)
      reject("the size is 0, so no index is valid");
  }

  void infer_scatter(Dims& shape) const {
    if (op_.destination == nullptr) reject("it needs a destination");
    const Dims& target = op_.destination->shape();
    if (shape_of(1).size() != target.size() || shape.size() != target.size()) {
      reject("the indices must have the rank of the destination {}, and the values no more",
             to_string(target));
    }
    const int axis = single_axis(target.size());
    Dims written = target;
    written[axis] = shape[axis];
    if (!broadcasts_to(shape, written)) {
      reject("the shape {} does not match the destination {} on the other axes", to_string(shape),
             to_string(target));
    }
    if (checked_count(written) > 0 && target[axis] == 0) {
      reject("axis {} is empty, so no index is valid", axis);
    }
    shape = target;
  }

  void check_destination(DType dtype, const Dims& shape) const {
    const Tensor& destination = *op_.destination;
    if (destination.dtype() != dtype || destination.shape() != shape) {
      reject("it gives {}, but the destination is {}", type_text(dtype, shape),
             type_text(destination.dtype(), destination.shape()));
    }
    if (may_overlap_itself(destination.layout())) {
      reject("the destination {} with strides {} overlaps itself",
             type_text(destination.dtype(), destination.shape()), to_string(destination.layout().strides));
    }
  }

  const OperationIr& op_;
  const OpInfo& info_;
};

}  // namespace

Signature validate(const OperationIr& op, Layout& result) {
  if (static_cast<std::size_t>(op.code) >= op_table.size()) {
    fail("{} is not an op code", static_cast<int>(op.code));
  }
  if (const Tensor* model = model_of_plain_op(op)) {
    const Operand& second = op.inputs[1];
    if (!second.is_tensor() || second.tensor().shape() == model->shape()) {
      result.sizes = model->shape();
      return {model->dtype(), model->dtype(), lay_out(result)};
    }
  }
  return Validator(op, info_of(op.code)).run(result);
}

}  // namespace frit::ir
