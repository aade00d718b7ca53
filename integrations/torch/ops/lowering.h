#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <frit/operation_ir.h>
#include <frit/random.h>
#include <frit/tensor.h>

#include "host_values.h"

// How an ATen op is said in Frit's ops. Nothing in this folder sees a header of torch.
//
// A row names some overloads, and gives a function that takes their arguments in the schema's order; it may
// leave out the last ones. It returns the results, or else it updates its first argument. The in-place and
// `out=` variants with the same arguments come from the same row.
//
// A function that cannot take a call throws `InvalidArgument` before it writes anything. The call then goes
// to the CPU, which computes it, or rejects it in torch's own words.

namespace torch_frit::ops {

using namespace frit;

using Tensors = std::vector<Tensor>;

/// As a parameter: a list of integers that may be too long for `Dims`.
using Integers = std::vector<std::int64_t>;

/// As a parameter or a result: a complex tensor, as two real ones of one shape.
struct Complex {
  Tensor real;
  Tensor imag;
};

/// As a parameter that takes no part in promotion, or a result.
using ComplexNumber = std::complex<double>;

/// An argument or a result. Numbers of every kind are scalars, and lists of them are `Dims` if they fit. A
/// complex result is the `Tensors` of its two parts.
using Value = std::variant<std::monostate, Tensor, Scalar, Dims, Integers, Tensors, std::string_view, DType,
                           ComplexNumber>;
using Values = std::vector<Value>;

struct Call {
  /// For a function whose arguments lie too far apart to list.
  template <class T>
  std::optional<T> number_at(std::size_t position) const {
    const auto* number = std::get_if<Scalar>(&arguments.at(position));
    return number != nullptr ? std::optional(number->as<T>()) : std::nullopt;
  }

  /// The tensor with its origin, if it has one.
  Index as_index(const Tensor& tensor) const;

  bool is_complex(std::size_t position) const {
    return !imaginary.empty() && !std::holds_alternative<std::monostate>(imaginary[position]);
  }

  Values arguments;  ///< Of a complex one, its real part; so promotion and strides go by that.
  Values imaginary;  ///< Empty if no input is complex, or else the other part of each that is.
  std::vector<std::pair<int, Tensor>> unconverted;  ///< While the function runs: what promotion has replaced.
  std::vector<std::pair<std::uint64_t, Origin>> origins;  ///< By the id of a handle.
  Device device;
  DType default_dtype = DType::f32;  ///< What `torch.set_default_dtype` chose.
  Generator* generator = nullptr;    ///< For a function that takes one.
};

/// As a parameter: a boolean tensor, which takes no part in promotion.
struct Mask : Tensor {};

/// Which of torch's switches for TF32 an op follows.
enum class Products : std::uint8_t { none, matmul, convolution };

/// What happens to the dtypes of the operands, which are the parameters of type `Tensor` and `Operand`.
enum class Typing : std::uint8_t {
  as_given,
  exact,   ///< They are promoted to one dtype.
  common,  ///< The same, but f16 and bf16 are computed in f32 and rounded once.
  real,    ///< As `common`, and integers become the default dtype.
  floats,  ///< As `common`, and integers are declined.
  shared,  ///< The first is a float, and the other floats have its dtype, which is widened as by `common`.
};

/// How the results lie in memory. Torch shows strides to its users, so they must be the CPU's.
enum class Strides : std::uint8_t {
  contiguous,
  like_operands,
  like_first,
  like_query,  ///< As `like_first`, if the first's last axis runs along memory.
  channels_last_if_given,
  as_returned,  ///< The function gives dense results, whose axes are in the right order.
};

namespace detail {

const Tensor& tensor_in(Value& value);
Operand operand_in(const Value& value);
Integers integers_in(const Value& value);
Complex complex_in(const Call& call, std::size_t position);
ComplexNumber complex_number_in(const Call& call, std::size_t position);
[[noreturn]] void reject_argument();

template <class T>
const T& held(const Value& value) {
  const T* content = std::get_if<T>(&value);
  if (content == nullptr) reject_argument();
  return *content;
}

template <class T>
decltype(auto) argument(Call& call, std::size_t position) {
  if constexpr (std::is_same_v<T, Generator>) {
    return *call.generator;
  } else if constexpr (std::is_same_v<T, Call>) {
    return std::as_const(call);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return tensor_in(call.arguments[position]);
  } else if constexpr (std::is_same_v<T, Complex>) {
    return complex_in(call, position);
  } else if constexpr (std::is_same_v<T, ComplexNumber>) {
    return complex_number_in(call, position);
  } else if constexpr (std::is_same_v<T, Index>) {
    return call.as_index(tensor_in(call.arguments[position]));
  } else if constexpr (std::is_same_v<T, Indices>) {
    const auto& tensors = held<Tensors>(call.arguments[position]);
    Indices indices;
    indices.reserve(tensors.size());
    for (const Tensor& index : tensors) indices.push_back(call.as_index(index));
    return indices;
  } else if constexpr (std::is_same_v<T, Operand>) {
    return operand_in(call.arguments[position]);
  } else if constexpr (std::is_same_v<T, Integers>) {
    return integers_in(call.arguments[position]);
  } else if constexpr (std::is_same_v<T, Mask>) {
    if (held<Tensor>(call.arguments[position]).dtype() != DType::boolean) reject_argument();
    return Mask{held<Tensor>(call.arguments[position])};
  } else if constexpr (std::is_arithmetic_v<T>) {
    return held<Scalar>(call.arguments[position]).as<T>();
  } else if constexpr (requires(T optional) { optional.has_value(); }) {
    const bool is_none = std::holds_alternative<std::monostate>(call.arguments[position]);
    return is_none ? T() : T(argument<typename T::value_type>(call, position));
  } else {
    return held<T>(call.arguments[position]);
  }
}

void add_result(Values& results, Tensor&& tensor);
void add_result(Values& results, Tensors&& tensors);
void add_result(Values& results, Scalar scalar);
void add_result(Values& results, Complex&& tensor);
void add_result(Values& results, ComplexNumber number);

template <class First, class Second>
void add_result(Values& results, std::pair<First, Second>&& both) {
  add_result(results, std::move(both.first));
  add_result(results, std::move(both.second));
}

template <class Wanted, class... Parameters>
constexpr std::uint32_t positions_of() {
  std::uint32_t mask = 0;
  int position = 0;
  ((mask |= std::uint32_t{std::is_same_v<std::remove_cvref_t<Parameters>, Wanted>} << position++), ...);
  return mask;
}

}  // namespace detail

/// One row of a table.
class Lowering {
 public:
  /// `names` lists overloads, as `add.Tensor add.Scalar`. The function may also take a `Generator&` or the
  /// `const Call&`, in the place of any argument that it does not need, or after the last.
  template <class Function>
  Lowering(std::string_view names, Function function, Strides strides = Strides::contiguous,
           Typing typing = Typing::as_given)
      : names_(names), strides_(strides), typing_(typing) {
    bind(+function);
  }

  std::string_view names() const { return names_; }
  bool is_pointwise() const { return strides_ == Strides::like_operands; }
  bool is_random() const { return is_random_; }
  bool takes_indices() const { return takes_indices_; }
  Products products() const { return products_; }

  /// Says that the first result has no values but those of the arguments at these positions. Integers from
  /// the host then still count as such.
  Lowering moving(std::initializer_list<int> positions) const;
  Lowering multiplying(Products kind) const;
  /// The row for complex arguments at these positions, if this one is linear in them: it runs on their real
  /// parts, and then on their imaginary ones.
  Lowering by_parts(std::initializer_list<int> positions) const;
  /// Of the first result. Ask before `run`.
  Origin origin_of_result(const Call& call) const;

  /// Queues the op, and returns results that may be views of anything. May change the call's arguments.
  /// With `keeps_first`, a function that updates its first argument gets a copy, which is the result.
  Values run(Call& call, bool keeps_first) const;

  /// Gives each tensor among the results a storage of its own, and the strides that torch expects.
  void settle(Values& results, const Call& call) const;

 private:
  using Erased = void (*)();

  Values run_by_parts(Call& call, bool keeps_first) const;
  Values run_once(Call& call, bool keeps_first) const;

  template <class Result, class... Parameters>
  void bind(Result (*function)(Parameters...)) {
    function_ = reinterpret_cast<Erased>(function);
    complex_ = detail::positions_of<Complex, Parameters...>();
    complex_numbers_ = detail::positions_of<ComplexNumber, Parameters...>();
    tensors_ = detail::positions_of<Tensor, Parameters...>() | complex_;
    operands_ = tensors_ | detail::positions_of<Operand, Parameters...>();
    is_random_ = detail::positions_of<Generator, Parameters...>() != 0;
    takes_indices_ =
        (detail::positions_of<Index, Parameters...>() | detail::positions_of<Indices, Parameters...>()) != 0;
    updates_first_ = std::is_void_v<Result>;
    invoke_ = [](Erased erased, Call& call, Values& results) {
      unpack(reinterpret_cast<decltype(function)>(erased), call, results,
             std::index_sequence_for<Parameters...>());
    };
  }

  template <class Result, class... Parameters, std::size_t... Positions>
  static void unpack(Result (*function)(Parameters...), [[maybe_unused]] Call& call,
                     [[maybe_unused]] Values& results, std::index_sequence<Positions...> /*positions*/) {
    if constexpr (std::is_void_v<Result>) {
      function(detail::argument<std::remove_cvref_t<Parameters>>(call, Positions)...);
    } else {
      detail::add_result(results,
                         function(detail::argument<std::remove_cvref_t<Parameters>>(call, Positions)...));
    }
  }

  std::string_view names_;
  Strides strides_;
  Typing typing_;
  Products products_ = Products::none;
  Erased function_ = nullptr;
  void (*invoke_)(Erased, Call&, Values&) = nullptr;
  std::uint32_t tensors_ = 0;  ///< A bit for each parameter.
  std::uint32_t operands_ = 0;
  std::uint32_t moved_ = 0;
  std::uint32_t complex_ = 0;
  std::uint32_t complex_numbers_ = 0;
  std::uint32_t linear_ = 0;
  bool takes_indices_ = false;
  bool is_random_ = false;
  bool updates_first_ = false;
};

template <class Function>
Lowering pointwise(Typing typing, std::string_view names, Function function) {
  return {names, function, Strides::like_operands, typing};
}

template <class Function>
Lowering on_floats(std::string_view names, Function function, Strides strides = Strides::contiguous) {
  return {names, function, strides, Typing::shared};
}

using Table = std::vector<Lowering>;

/// The rows of every table.
const Table& all_lowerings();

/// The row for calls of that overload with a complex input, or null. `real` is its row for the others.
const Lowering* complex_lowering(std::string_view name, const Lowering& real);

}  // namespace torch_frit::ops
