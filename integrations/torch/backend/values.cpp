#include "values.h"

#include <algorithm>

#include <ATen/core/Tensor.h>
#include <ATen/core/jit_type.h>
#include <frit/creation.h>

#include "origins.h"
#include "tensors.h"

namespace torch_frit {
namespace {

using ops::Value;

frit::Scalar scalar_from(const c10::Scalar& scalar) {
  if (scalar.isFloatingPoint()) return scalar.toDouble();
  if (scalar.isBoolean()) return scalar.toBool();
  return scalar.type() == c10::ScalarType::UInt64 ? frit::Scalar(scalar.toUInt64()) : scalar.toLong();
}

template <class List>
List integers_from(const c10::IValue& given) {
  List list;
  for (const c10::IValue& element : given.toListRef()) list.push_back(element.toScalar().toLong());
  return list;
}

/// The element of a host tensor of rank 0. Python's numbers arrive so, and `item` would take a dispatch.
frit::Scalar number_in(const at::Tensor& tensor) {
  if (tensor.is_neg() || tensor._is_zerotensor()) return scalar_from(tensor.item());
  if (tensor.scalar_type() == c10::ScalarType::Double) return *tensor.const_data_ptr<double>();
  if (tensor.scalar_type() == c10::ScalarType::Long) return *tensor.const_data_ptr<std::int64_t>();
  return scalar_from(tensor.item());
}

/// A number from the host becomes an argument of the kernel, so a new one compiles nothing.
frit::Tensor operand_from(const at::Tensor& tensor, c10::Device device, ops::Call& call) {
  if (!tensor.defined()) return {};
  if (tensor.device() != device && tensor.dim() > 0) return operand_from(tensor.to(device), device, call);
  frit::Tensor operand;
  ops::Origin origin;
  if (tensor.device() == device) {
    operand = view_of(tensor);
    origin = origin_of(tensor);
  } else {
    const frit::Scalar number = number_in(tensor);
    operand = frit::full({}, number, dtype_from(tensor.scalar_type()), call.device);
    if (is_integer(operand.dtype()))
      origin = std::make_shared<ops::HostValues>(ops::Extremes(number.as<std::int64_t>()));
  }
  if (origin) call.origins.emplace_back(operand.handle().id(), std::move(origin));
  return operand;
}

Value value_of(const c10::IValue& argument, Role role, c10::Device device, ops::Call& call) {
  if (argument.isTensor()) {
    const at::Tensor& tensor = argument.toTensor();
    if (!tensor.defined()) return {};
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) return number_in(tensor);
    return operand_from(tensor, device, call);
  }
  if (argument.isScalar()) {
    if (role == Role::dtype) return dtype_from(argument.toScalarType());
    return scalar_from(argument.toScalar());
  }
  if (argument.isString()) return std::string_view(argument.toStringRef());
  if (!argument.isList()) return {};
  if (role == Role::tensors || role == Role::indices) {
    ops::Tensors tensors;
    tensors.reserve(argument.toListRef().size());
    for (const c10::IValue& element : argument.toListRef()) {
      tensors.push_back(element.isNone() ? frit::Tensor() : operand_from(element.toTensor(), device, call));
    }
    return tensors;
  }
  if (argument.toListRef().size() > frit::max_rank) return integers_from<ops::Integers>(argument);
  return integers_from<frit::Dims>(argument);
}

bool is_complex(const c10::IValue& argument, Role role) {
  if (argument.isTensor()) return argument.toTensor().defined() && argument.toTensor().is_complex();
  if (role == Role::dtype) return argument.isInt() && c10::isComplexType(argument.toScalarType());
  if (role != Role::tensors) return argument.isComplexDouble();
  return std::ranges::any_of(argument.toListRef(),
                             [](const c10::IValue& each) { return is_complex(each, Role::plain); });
}

frit::DType part_dtype(c10::ScalarType type) {
  if (type != c10::ScalarType::ComplexFloat && type != c10::ScalarType::ComplexDouble)
    throw frit::InvalidArgument(std::string("Frit has no ") + c10::toString(type));
  return dtype_from(c10::toRealValueType(type));
}

ops::Complex complex_operand_from(const at::Tensor& tensor, c10::Device device, ops::Call& call) {
  if (!tensor.is_complex()) {
    const frit::Tensor real = operand_from(tensor, device, call);
    return {real, zeros_like(real)};
  }
  const frit::DType dtype = part_dtype(tensor.scalar_type());
  if (tensor.device() == device || tensor.dim() > 0) return parts_of(tensor.to(device));
  const auto number = tensor.item().toComplexDouble();
  return {full({}, number.real(), dtype, call.device), full({}, number.imag(), dtype, call.device)};
}

std::pair<Value, Value> parts_from(const c10::IValue& argument, Role role, c10::Device device,
                                   ops::Call& call) {
  if (role == Role::dtype) return {part_dtype(argument.toScalarType()), part_dtype(argument.toScalarType())};
  if (role == Role::tensors) {
    ops::Tensors real;
    ops::Tensors imag;
    for (const c10::IValue& element : argument.toListRef()) {
      ops::Complex parts = complex_operand_from(element.toTensor(), device, call);
      real.push_back(std::move(parts.real));
      imag.push_back(std::move(parts.imag));
    }
    return {std::move(real), std::move(imag)};
  }
  if (argument.isTensor() && !argument.toTensor().unsafeGetTensorImpl()->is_wrapped_number()) {
    const at::Tensor& tensor = argument.toTensor();
    if (role == Role::written && (tensor.is_conj() || tensor.is_neg()))
      throw frit::InvalidArgument("a conjugation or a negation is pending");
    ops::Complex parts = complex_operand_from(tensor, device, call);
    return {std::move(parts.real), std::move(parts.imag)};
  }
  const auto number =
      (argument.isTensor() ? argument.toTensor().item() : argument.toScalar()).toComplexDouble();
  return {frit::Scalar(number.real()), frit::Scalar(number.imag())};
}

}  // namespace

Role role_of(const c10::Argument& parameter) {
  c10::TypePtr type = parameter.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  if (type->kind() == c10::TypeKind::ScalarTypeType) return Role::dtype;
  if (*type == *c10::ListType::ofTensors()) return Role::tensors;
  if (*type == *c10::ListType::ofOptionalTensors()) return Role::indices;
  if (parameter.is_out()) return Role::out;
  return parameter.alias_info() != nullptr && parameter.alias_info()->isWrite() ? Role::written : Role::plain;
}

void take_arguments(ops::Call& call, std::span<const c10::IValue> arguments, std::span<const Role> roles,
                    c10::Device device) {
  call.arguments.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_complex(arguments[i], roles[i])) [[likely]] {
      call.arguments.push_back(value_of(arguments[i], roles[i], device, call));
      continue;
    }
    auto [real, imag] = parts_from(arguments[i], roles[i], device, call);
    call.arguments.push_back(std::move(real));
    if (roles[i] == Role::out) continue;
    call.imaginary.resize(arguments.size());
    call.imaginary[i] = std::move(imag);
  }
}

c10::IValue result_from(const ops::Value& result, c10::Device device) {
  if (const auto* tensor = std::get_if<frit::Tensor>(&result)) {
    return tensor->defined() ? at::Tensor(tensor_from(*tensor, device)) : at::Tensor();
  }
  if (const auto* parts = std::get_if<ops::Tensors>(&result))
    return at::Tensor(complex_tensor_from(parts->front(), device));
  if (const auto* number = std::get_if<ops::ComplexNumber>(&result)) return c10::complex<double>(*number);
  const auto scalar = std::get<frit::Scalar>(result);
  switch (scalar.dtype()) {
    case frit::DType::boolean: return scalar.as<bool>();
    case frit::DType::i64: return scalar.as<std::int64_t>();
    case frit::DType::u64: return c10::Scalar(scalar.as<std::uint64_t>());
    default: return scalar.as<double>();
  }
}

}  // namespace torch_frit
