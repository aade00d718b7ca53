#include "kernel.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/Resize.h>
#include <c10/core/DefaultDtype.h>
#include <frit/views.h>

#include "call.h"
#include "devices.h"
#include "fallback.h"
#include "generator.h"
#include "interpreter.h"
#include "labels.h"
#include "origins.h"
#include "tensors.h"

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

const frit::Tensor& real_part(const ops::Value& result) {
  const auto* parts = std::get_if<ops::Tensors>(&result);
  return parts != nullptr ? parts->front() : std::get<frit::Tensor>(result);
}

}  // namespace

Kernel::Kernel(const c10::FunctionSchema& schema, const ops::Lowering& real, const ops::Lowering* complex)
    : real_(real), complex_(complex), name_(schema.name().substr(schema.name().rfind(':') + 1)) {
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
    const bool may_stay =
        role == Role::indices || (tensor.dim() == 0 && role != Role::written && role != Role::out);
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

ops::Values Kernel::compute(const ops::Lowering& row, ops::Call& call, std::span<const c10::IValue> arguments,
                            c10::Device device) const {
  std::optional<SignalsHeldBack> for_the_generator;
  std::optional<HeldGenerator> generator;
  if (row.is_random()) {
    for_the_generator.emplace();
    const auto given =
        std::ranges::find_if(arguments, [](const c10::IValue& value) { return value.isGenerator(); });
    generator.emplace(given != arguments.end() ? given->toGenerator() : at::Generator(), device);
    call.generator = &generator->state();
  }
  return row.run(call, !is_in_place_ && !returns_tensor_.empty());
}

// All is checked before anything is written, so that the CPU can still take the call.
void Kernel::write(const ops::Lowering& row, ops::Values& results, const ops::Call& call,
                   std::span<const c10::IValue> arguments) const {
  const std::size_t count = std::min(results.size(), destinations_.size());
  bool resizes = false;
  for (std::size_t i = 0; i < count; ++i) {
    const frit::Tensor& result = real_part(results[i]);
    const at::Tensor& destination = arguments[destinations_[i]].toTensor();
    const bool is_complex = std::holds_alternative<ops::Tensors>(results[i]);
    const c10::ScalarType part_type = scalar_type_from(result.dtype());
    const c10::ScalarType type = is_complex ? c10::toComplexType(part_type) : part_type;
    require(result.defined() && (type == destination.scalar_type() ||
                                 (row.is_pointwise() && c10::canCast(type, destination.scalar_type()))),
            "the destination has another dtype");
    resizes |= destination.sizes() != list_of(result.shape());
  }
  require(!resizes || !is_in_place_, "the result has another shape");
  if (resizes || count > 1) row.settle(results, call);
  for (std::size_t i = 0; i < count; ++i) {
    const frit::Tensor& result = real_part(results[i]);
    const auto* parts = std::get_if<ops::Tensors>(&results[i]);
    const at::Tensor& destination = arguments[destinations_[i]].toTensor();
    if (resizes && at::native::resize_output(destination, list_of(result.shape()))) {
      frit::Dims strides = result.layout().strides;
      for (std::int64_t& stride : strides) stride /= parts != nullptr ? 2 : 1;
      destination.unsafeGetTensorImpl()->set_sizes_and_strides(list_of(result.shape()), list_of(strides));
    }
    if (destination.is_complex()) {
      assign_parts(destination, {result, parts != nullptr ? parts->back() : frit::Tensor()});
    } else {
      frit::assign(view_of(destination), result);
    }
  }
}

ops::Values Kernel::run(std::span<const c10::IValue> arguments, c10::Device device,
                        ops::Origin& origin) const {
  ops::Call call = {.device = client_of(device).device(),
                    .default_dtype = dtype_from(c10::get_default_dtype_as_scalartype())};
  take_arguments(call, arguments, roles_, device);
  require(call.imaginary.empty() || complex_ != nullptr, "it has no lowering for complex numbers");
  const ops::Lowering& row = call.imaginary.empty() ? real_ : *complex_;
  origin = row.origin_of_result(call);
  const CallLabel label(name_, row.takes_indices());
  const frit::PrecisionGuard precision(precision_for(real_.products()));
  ops::Values results = compute(row, call, arguments, device);
  if (destinations_.empty()) {
    row.settle(results, call);
  } else {
    write(row, results, call, arguments);
  }
  return results;
}

void Kernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                        torch::jit::Stack* stack) const {
  const std::span<const c10::IValue> arguments = std::span(*stack).last(roles_.size());
  const c10::Device device = device_of(arguments, op);
  ops::Values results;
  ops::Origin origin;
  try {
    results = call_frit([&] { return run(arguments, device, origin); });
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
  finish_if_blocking(device);
}

}  // namespace torch_frit
