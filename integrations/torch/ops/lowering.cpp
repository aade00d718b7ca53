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

/// Moves the two parts of a complex tensor into one new storage, where it has the dense layout `whole`.
void interleave(Tensors& parts, Layout whole) {
  const Tensor room = empty({2 * parts[0].element_count()}, parts[0].dtype(), parts[0].device());
  for (std::int64_t& stride : whole.strides) stride *= 2;
  for (Tensor& part : parts) {
    const Tensor place(room.handle(), room.dtype(), whole);
    assign(place, std::exchange(part, place));
    whole.offset = std::min<std::int64_t>(room.element_count(), 1);
  }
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

Complex detail::complex_in(const Call& call, std::size_t position) {
  const auto& real = held<Tensor>(call.arguments[position]);
  require(is_float(real.dtype()), "it needs floats");
  if (!call.is_complex(position)) return {real, zeros_like(real)};
  const Value& imag = call.imaginary[position];
  if (const auto* number = std::get_if<Scalar>(&imag)) return {real, full_like(real, *number)};
  return {real, cast(held<Tensor>(imag), real.dtype())};
}

ComplexNumber detail::complex_number_in(const Call& call, std::size_t position) {
  return {held<Scalar>(call.arguments[position]).as<double>(),
          call.is_complex(position) ? held<Scalar>(call.imaginary[position]).as<double>() : 0};
}

void detail::reject_argument() { decline("an argument is of a kind that it does not take"); }

void detail::add_result(Values& results, Tensor&& tensor) { results.emplace_back(std::move(tensor)); }
void detail::add_result(Values& results, Scalar scalar) { results.emplace_back(scalar); }

void detail::add_result(Values& results, ComplexNumber number) { results.emplace_back(number); }

void detail::add_result(Values& results, Complex&& tensor) {
  require(!is_half(tensor.real.dtype()), "Frit has no ComplexHalf");
  results.emplace_back(Tensors{std::move(tensor.real), std::move(tensor.imag)});
}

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

Lowering Lowering::by_parts(std::initializer_list<int> positions) const {
  Lowering row = *this;
  for (const int position : positions) row.linear_ |= 1U << position;
  return row;
}

Values Lowering::run(Call& call, bool keeps_first) const {
  if (call.imaginary.empty()) return run_once(call, keeps_first);
  // Only promotion mixes complex tensors with real ones.
  const bool promotes = typing_ != Typing::as_given;
  const std::uint32_t taken = complex_ | linear_;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const bool is_taken = ((taken >> i) & 1) != 0;
    const auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (std::holds_alternative<DType>(call.arguments[i])) {
      require(call.is_complex(i) || linear_ == 0, "the dtype is not complex");
    } else if (call.is_complex(i)) {
      require(is_taken || ((complex_numbers_ >> i) & 1) != 0, "an argument cannot be complex");
    } else if (is_taken && tensor != nullptr && !promotes) {
      require(i > 0 && linear_ != 0 && tensor->rank() == 0, "the dtypes differ");
    }
  }
  return linear_ != 0 ? run_by_parts(call, keeps_first) : run_once(call, keeps_first);
}

Values Lowering::run_by_parts(Call& call, bool keeps_first) const {
  Call other = call;
  for (std::uint32_t rest = linear_; rest != 0; rest &= rest - 1) {
    const int position = std::countr_zero(rest);
    Value& part = other.arguments[position];
    if (call.is_complex(position)) {
      part = call.imaginary[position];
    } else if (const auto* tensor = std::get_if<Tensor>(&part)) {
      part = zeros_like(*tensor);
    } else if (std::holds_alternative<Scalar>(part)) {
      part = Scalar(0);
    }
  }
  Values real = run_once(call, keeps_first);
  Values imag = run_once(other, keeps_first);
  Values results;
  for (std::size_t i = 0; i < real.size(); ++i)
    detail::add_result(results, Complex{std::get<Tensor>(real[i]), std::get<Tensor>(imag[i])});
  return results;
}

Values Lowering::run_once(Call& call, bool keeps_first) const {
  if (keeps_first && updates_first_) {
    Value updated = clone(std::get<Tensor>(call.arguments[0]));
    std::swap(call.arguments[0], updated);
    run_once(call, false);
    std::swap(call.arguments[0], updated);
    return {std::move(updated)};
  }
  const std::optional<DType> dtype = convert_operands(call, typing_, operands_, tensors_);
  require(call.imaginary.empty() || !dtype || !is_half(*dtype), "Frit has no ComplexHalf");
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
  const auto layout_for = [&](const Tensor& result) {
    return strides_ == Strides::as_returned ? expected_layout(Strides::like_first, result.shape(), {result})
                                            : expected_layout(strides_, result.shape(), call.arguments);
  };
  for (Value& result : results) {
    if (auto* parts = std::get_if<Tensors>(&result)) interleave(*parts, layout_for(parts->front()));
    auto* tensor = std::get_if<Tensor>(&result);
    if (tensor == nullptr || !tensor->defined()) continue;
    const Layout wanted = layout_for(*tensor);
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
