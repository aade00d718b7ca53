#include "kernel.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/Resize.h>
#include <c10/core/DefaultDtype.h>
#include <frit/creation.h>
#include <frit/profiler.h>
#include <frit/views.h>

#include "devices.h"
#include "fallback.h"
#include "generator.h"
#include "interpreter.h"
#include "origins.h"
#include "tensors.h"
#include "threads.h"

namespace torch_frit {
namespace {

/// Torch's switch for convolutions is on from the start, so it counts only once that for products is on too.
frit::Precision precision_for(ops::Products kind) {
  const auto allows = [](at::Float32Op op) {
    return at::globalContext().float32Precision(at::Float32Backend::CUDA, op) == at::Float32Precision::TF32;
  };
  const bool is_allowed = kind != ops::Products::none && allows(at::Float32Op::MATMUL) &&
                          (kind == ops::Products::matmul || allows(at::Float32Op::CONV));
  return is_allowed ? frit::Precision::tf32 : frit::Precision::exact;
}

void require(bool condition, const char* otherwise) {
  if (!condition) throw frit::InvalidArgument(otherwise);
}

frit::Scalar scalar_from(const c10::Scalar& scalar) {
  require(!scalar.isComplex(), "a number is complex");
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

c10::IValue result_from(const ops::Value& result, c10::Device device) {
  if (const auto* tensor = std::get_if<frit::Tensor>(&result)) {
    return tensor->defined() ? at::Tensor(tensor_from(*tensor, device)) : at::Tensor();
  }
  const auto scalar = std::get<frit::Scalar>(result);
  switch (scalar.dtype()) {
    case frit::DType::boolean: return scalar.as<bool>();
    case frit::DType::i64: return scalar.as<std::int64_t>();
    case frit::DType::u64: return c10::Scalar(scalar.as<std::uint64_t>());
    default: return scalar.as<double>();
  }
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

}  // namespace

Kernel::Kernel(const c10::FunctionSchema& schema, const ops::Lowering& lowering)
    : lowering_(lowering), name_(schema.name().substr(schema.name().rfind(':') + 1)) {
  const std::vector<c10::Argument>& parameters = schema.arguments();
  for (std::size_t position = 0; position < parameters.size(); ++position) {
    roles_.push_back(role_of(parameters[position]));
    if (parameters[position].is_out()) destinations_.push_back(position);
  }
  is_in_place_ = destinations_.empty() && roles_[0] == Role::written;
  if (is_in_place_) destinations_.push_back(0);
  for (const c10::Argument& result : schema.returns()) {
    returns_tensor_.push_back(result.type()->kind() == c10::TypeKind::TensorType);
  }
}

Kernel::Role Kernel::role_of(const c10::Argument& parameter) {
  c10::TypePtr type = parameter.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  if (type->kind() == c10::TypeKind::ScalarTypeType) return Role::dtype;
  if (*type == *c10::ListType::ofTensors()) return Role::tensors;
  if (*type == *c10::ListType::ofOptionalTensors()) return Role::indices;
  return parameter.alias_info() != nullptr && parameter.alias_info()->isWrite() ? Role::written : Role::plain;
}

// As on any accelerator, single numbers and indices may stay on the host.
c10::Device Kernel::device_of(std::span<const c10::IValue> arguments, const c10::OperatorHandle& op) const {
  std::optional<c10::Device> found;
  const auto meet = [&](c10::Device device) {
    TORCH_CHECK(found.value_or(device) == device, op.operator_name(),
                ": Expected all tensors to be on the same device, but found at least two devices, ", *found,
                " and ", device);
    found = device;
  };
  const auto visit = [&](const c10::IValue& value, Role role) {
    if (!value.isTensor() || !value.toTensor().defined()) return;
    const at::Tensor& tensor = value.toTensor();
    const bool may_stay = role == Role::indices || (tensor.dim() == 0 && role != Role::written);
    if (!may_stay || !tensor.is_cpu()) meet(tensor.device());
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (roles_[i] == Role::tensors || roles_[i] == Role::indices) {
      for (const c10::IValue& element : arguments[i].toListRef()) visit(element, roles_[i]);
    } else if (arguments[i].isDevice()) {
      meet({device_type, index_of(arguments[i].toDevice())});
    } else {
      visit(arguments[i], roles_[i]);
    }
  }
  return {device_type, index_of(found)};
}

ops::Value Kernel::value_of(const c10::IValue& argument, Role role, c10::Device device, ops::Call& call) {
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

ops::Values Kernel::compute(ops::Call& call, std::span<const c10::IValue> arguments,
                            c10::Device device) const {
  std::optional<SignalsHeldBack> for_the_generator;
  std::optional<HeldGenerator> generator;
  if (lowering_.is_random()) {
    for_the_generator.emplace();
    const auto given =
        std::ranges::find_if(arguments, [](const c10::IValue& value) { return value.isGenerator(); });
    generator.emplace(given != arguments.end() ? given->toGenerator() : at::Generator(), device);
    call.generator = &generator->state();
  }
  if (!lowering_.updates_first() || is_in_place_ || returns_tensor_.empty()) return lowering_.run(call);

  ops::Value updated = frit::clone(std::get<frit::Tensor>(call.arguments[0]));
  std::swap(call.arguments[0], updated);
  lowering_.run(call);
  std::swap(call.arguments[0], updated);
  return {std::move(updated)};
}

// All is checked before anything is written, so that the CPU can still take the call.
void Kernel::write(ops::Values& results, const ops::Call& call,
                   std::span<const c10::IValue> arguments) const {
  const std::size_t count = std::min(results.size(), destinations_.size());
  bool resizes = false;
  for (std::size_t i = 0; i < count; ++i) {
    const frit::Tensor& result = std::get<frit::Tensor>(results[i]);
    const at::Tensor& destination = arguments[destinations_[i]].toTensor();
    const c10::ScalarType type = scalar_type_from(result.dtype());
    require(result.defined() && (type == destination.scalar_type() ||
                                 (lowering_.is_pointwise() && c10::canCast(type, destination.scalar_type()))),
            "the destination has another dtype");
    resizes |= destination.sizes() != list_of(result.shape());
  }
  require(!resizes || !is_in_place_, "the result has another shape");
  if (resizes || count > 1) lowering_.settle(results, call);
  for (std::size_t i = 0; i < count; ++i) {
    const frit::Tensor& result = std::get<frit::Tensor>(results[i]);
    const at::Tensor& destination = arguments[destinations_[i]].toTensor();
    if (resizes && at::native::resize_output(destination, list_of(result.shape()))) {
      destination.unsafeGetTensorImpl()->set_sizes_and_strides(list_of(result.shape()),
                                                               list_of(result.layout().strides));
    }
    frit::assign(view_of(destination), result);
  }
}

void Kernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                        torch::jit::Stack* stack) const {
  const std::span<const c10::IValue> arguments = std::span(*stack).last(roles_.size());
  const c10::Device device = device_of(arguments, op);
  ops::Values results;
  ops::Origin origin;
  try {
    const CallScope scope;
    ops::Call call = {.device = client_of(device).device(),
                      .default_dtype = dtype_from(c10::get_default_dtype_as_scalartype())};
    call.arguments.reserve(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      call.arguments.push_back(value_of(arguments[i], roles_[i], device, call));
    }
    origin = lowering_.origin_of_result(call);
    const frit::NvtxRange label = frit::nvtx_range(name_, lowering_.takes_indices());
    const frit::PrecisionGuard precision(precision_for(lowering_.products()));
    results = compute(call, arguments, device);
    if (destinations_.empty()) {
      lowering_.settle(results, call);
    } else {
      write(results, call, arguments);
    }
  } catch (const frit::InvalidArgument& reason) {
    run_on_cpu(op, *stack, reason.what());
    return;
  } catch (const ops::BadIndex& error) {
    raise_bad_index(name_ + ": " + error.what());
  }

  // Results that a row leaves out are undefined, or 0.
  const std::size_t first = stack->size() - roles_.size();
  for (std::size_t i = 0; i < returns_tensor_.size(); ++i) {
    if (i < destinations_.size()) {
      c10::IValue destination = (*stack)[first + destinations_[i]];
      stack->push_back(std::move(destination));
    } else if (i < results.size()) {
      stack->push_back(result_from(results[i], device));
    } else {
      stack->push_back(returns_tensor_[i] ? c10::IValue(at::Tensor()) : c10::IValue(0));
    }
  }
  for (std::size_t i = 0; i < destinations_.size(); ++i) {
    note_write((*stack)[first + destinations_[i]].toTensor(), i == 0 ? origin : nullptr);
  }
  if (origin && destinations_.empty()) note_write((*stack)[first + roles_.size()].toTensor(), origin);
  const auto start = stack->begin() + static_cast<std::ptrdiff_t>(first);
  stack->erase(start, start + std::ssize(roles_));
}

}  // namespace torch_frit
