#include "typing.h"

#include <array>
#include <bit>

#include "support.h"

namespace torch_frit::ops {
namespace {

int kind_of(DType dtype) { return is_float(dtype) ? 2 : static_cast<int>(is_integer(dtype)); }

DType natural_dtype(Scalar scalar, const Call& call) {
  if (is_float(scalar.dtype())) return call.default_dtype;
  return is_integer(scalar.dtype()) ? DType::i64 : DType::boolean;
}

template <class Visit>
void for_each_operand(Call& call, std::uint32_t operands, const Visit& visit) {
  for (; operands != 0; operands &= operands - 1) {
    const int position = std::countr_zero(operands);
    visit(call.arguments[position], position);
  }
}

/// Tensors with axes decide. Those of rank 0, and then scalars, count only if they are of a higher kind.
DType promoted_dtype(Call& call, std::uint32_t operands) {
  std::array<std::optional<DType>, 3> by_weight;
  const auto join = [&](int weight, DType dtype) {
    by_weight[weight] = promote(by_weight[weight].value_or(dtype), dtype);
  };
  for_each_operand(call, operands, [&](const Value& value, int /*position*/) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) join(tensor->rank() > 0 ? 0 : 1, tensor->dtype());
    if (const auto* scalar = std::get_if<Scalar>(&value)) join(2, natural_dtype(*scalar, call));
  });
  std::optional<DType> result;
  for (const std::optional<DType>& dtype : by_weight) {
    if (dtype && (!result || kind_of(*dtype) > kind_of(*result))) result = dtype;
  }
  return result.value_or(call.default_dtype);
}

void convert(Call& call, int position, DType dtype) {
  Tensor& operand = std::get<Tensor>(call.arguments[position]);
  call.unconverted.emplace_back(position, std::exchange(operand, cast(operand, dtype)));
}

DType widen_shared_floats(Call& call, std::uint32_t operands) {
  const DType dtype = detail::held<Tensor>(call.arguments[std::countr_zero(operands)]).dtype();
  require(is_float(dtype), "it needs floats");
  for_each_operand(call, operands, [&](const Value& value, int position) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr || !is_float(tensor->dtype())) return;
    require(tensor->dtype() == dtype, "the dtypes differ");
    if (is_half(dtype)) convert(call, position, DType::f32);
  });
  return dtype;
}

}  // namespace

std::optional<DType> convert_operands(Call& call, Typing typing, std::uint32_t operands,
                                      std::uint32_t tensors) {
  if (typing == Typing::shared) return widen_shared_floats(call, operands);
  if (typing == Typing::as_given) {
    for_each_operand(call, tensors, [&](Value& value, int /*position*/) {
      if (const auto* scalar = std::get_if<Scalar>(&value)) {
        value = full({}, *scalar, natural_dtype(*scalar, call), call.device);
      }
    });
    return std::nullopt;
  }

  DType dtype = promoted_dtype(call, operands);
  require(typing != Typing::floats || is_float(dtype), "it needs floats");
  if (typing == Typing::real && !is_float(dtype)) dtype = call.default_dtype;
  const DType working = typing != Typing::exact && is_half(dtype) ? DType::f32 : dtype;
  for_each_operand(call, operands, [&](Value& value, int position) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      if (tensor->dtype() != working) convert(call, position, working);
    } else if (const auto* scalar = std::get_if<Scalar>(&value)) {
      if (((tensors >> position) & 1) != 0) value = full({}, *scalar, working, call.device);
    }
  });
  return dtype;
}

}  // namespace torch_frit::ops
