#include "lowering.h"

#include <algorithm>

#include "strides.h"
#include "support.h"
#include "typing.h"

namespace torch_frit::ops {
namespace {

bool shares_storage(const Tensor& tensor, const Value& value) {
  const auto is_alias = [&](const Tensor& other) { return other.handle() == tensor.handle(); };
  if (const auto* list = std::get_if<Tensors>(&value)) return std::ranges::any_of(*list, is_alias);
  const auto* other = std::get_if<Tensor>(&value);
  return other != nullptr && other != &tensor && is_alias(*other);
}

/// Whether the tensor fills its storage in the order of `wanted`.
bool lies_as(const Tensor& tensor, const Layout& wanted) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (wanted.sizes[axis] > 1 && tensor.layout().strides[axis] != wanted.strides[axis]) return false;
  }
  return tensor.handle().size_bytes() == tensor.element_count() * size_of(tensor.dtype());
}

}  // namespace

const Tensor& detail::tensor_in(Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return value.emplace<Tensor>();
  return held<Tensor>(value);
}

Operand detail::operand_in(const Value& value) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) return *scalar;
  if (std::holds_alternative<std::monostate>(value)) return {};
  return held<Tensor>(value);
}

Integers detail::integers_in(const Value& value) {
  const auto* dims = std::get_if<Dims>(&value);
  return dims != nullptr ? Integers(dims->begin(), dims->end()) : held<Integers>(value);
}

void detail::reject_argument() { decline("an argument is of a kind that it does not take"); }

void detail::add_result(Values& results, Tensor&& tensor) { results.emplace_back(std::move(tensor)); }
void detail::add_result(Values& results, Scalar scalar) { results.emplace_back(scalar); }

void detail::add_result(Values& results, Tensors&& tensors) {
  for (Tensor& tensor : tensors) results.emplace_back(std::move(tensor));
}

Values Lowering::run(Call& call) const {
  const std::optional<DType> dtype = convert_operands(call, typing_, operands_, tensors_);
  Values results;
  invoke_(function_, call, results);
  if (!dtype || !is_half(*dtype)) return results;
  for (Value& result : results) {
    auto* tensor = std::get_if<Tensor>(&result);
    if (tensor != nullptr && tensor->defined() && is_float(tensor->dtype())) *tensor = cast(*tensor, *dtype);
  }
  return results;
}

void Lowering::settle(Values& results, const Call& call) const {
  for (Value& result : results) {
    auto* tensor = std::get_if<Tensor>(&result);
    if (tensor == nullptr || !tensor->defined()) continue;
    const Strides rule = &result == results.data() ? strides_ : Strides::contiguous;
    const Layout wanted = expected_layout(rule, tensor->shape(), call.arguments);
    const auto is_alias = [&](const Value& other) { return shares_storage(*tensor, other); };
    if (std::ranges::any_of(call.arguments, is_alias) || std::ranges::any_of(results, is_alias) ||
        !lies_as(*tensor, wanted)) {
      Tensor copy(empty_like(*tensor).handle(), tensor->dtype(), wanted);
      assign(copy, *tensor);
      *tensor = std::move(copy);
    } else if (tensor->layout() != wanted) {
      *tensor = Tensor(tensor->handle(), tensor->dtype(), wanted);
    }
  }
}

}  // namespace torch_frit::ops
