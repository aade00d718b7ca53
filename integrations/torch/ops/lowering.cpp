#include "lowering.h"

#include <algorithm>
#include <bit>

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
  return have_same_steps(tensor.layout(), wanted) &&
         tensor.handle().size_bytes() == tensor.element_count() * size_of(tensor.dtype());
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

Index Call::as_index(const Tensor& tensor) const {
  const auto known =
      std::ranges::find(origins, tensor.handle().id(), [](const auto& each) { return each.first; });
  return {tensor, known != origins.end() ? known->second.get() : nullptr};
}

Lowering Lowering::moving(std::initializer_list<int> positions) const {
  Lowering row = *this;
  for (const int position : positions) row.moved_ |= 1U << position;
  return row;
}

Lowering Lowering::multiplying(Products kind) const {
  Lowering row = *this;
  row.products_ = kind;
  return row;
}

Origin Lowering::origin_of_result(const Call& call) const {
  if (call.origins.empty()) return nullptr;
  Extremes bounds;
  bool is_from_host = false;
  const auto add_tensor = [&](const Tensor& tensor) {
    const HostValues* origin = call.as_index(tensor).origin;
    if (origin != nullptr) bounds.add(origin->of(tensor));
    is_from_host |= origin != nullptr;
  };
  for (std::uint32_t rest = moved_; rest != 0; rest &= rest - 1) {
    const Value& value = call.arguments[std::countr_zero(rest)];
    if (const auto* tensor = std::get_if<Tensor>(&value)) add_tensor(*tensor);
    if (const auto* list = std::get_if<Tensors>(&value)) std::ranges::for_each(*list, add_tensor);
    if (const auto* scalar = std::get_if<Scalar>(&value)) bounds.add(scalar->as<std::int64_t>());
  }
  return is_from_host ? std::make_shared<HostValues>(bounds) : nullptr;
}

Values Lowering::run(Call& call) const {
  const std::optional<DType> dtype = convert_operands(call, typing_, operands_, tensors_);
  Values results;
  invoke_(function_, call, results);
  // The strides of the results follow those of the arguments as they were given.
  for (auto& [position, given] : call.unconverted) call.arguments[position] = std::move(given);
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
    const Layout wanted = strides_ == Strides::as_returned
                              ? expected_layout(Strides::like_first, tensor->shape(), {*tensor})
                              : expected_layout(strides_, tensor->shape(), call.arguments);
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
