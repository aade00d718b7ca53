#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <frit/dtype.h>
#include <frit/layout.h>
#include <frit/precision.h>
#include <frit/scalar.h>
#include <frit/tensor.h>
#include <frit/tensor_reference.h>

namespace frit {

// clang-format off
/// The primitive ops. Everything else is composed from them, and so fuses with its neighbours.
enum class OpCode : std::uint8_t {
  // Elementwise. Inputs broadcast against each other, and must share one dtype.
  cast,  ///< To `dtype`. Also the copy, and with a scalar input the fill.
  negate, abs, sign, floor, ceil, trunc,
  round,  ///< Ties go to the even neighbour.
  sqrt, exp, expm1, log, log1p, erf,
  sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh,
  bit_not,
  add, subtract, multiply,
  divide,  ///< Integers round towards zero.
  fmod,    ///< The remainder with the sign of the dividend.
  power, atan2, minimum, maximum,
  bit_and, bit_or, bit_xor, shift_left, shift_right,
  equal, not_equal, less, less_equal,
  where,   ///< (condition, if true, if false)
  philox,  ///< (index, counter, seed), all u64: 64 random bits from Philox4x32-10.

  iota,  ///< No input: each element's row-major position in `shape`, as i64.

  // Over the `axes` of one input.
  reduce_sum, reduce_product, reduce_min, reduce_max,
  contract,  ///< The sum over `axes` of the product of two inputs, which broadcast.

  // Along the one axis in `axes`.
  scan_sum, scan_product, scan_min, scan_max,  ///< Inclusive.
  gather,       ///< (source, index): `result[.., i, ..] = source[.., index[.., i, ..], ..]`
  scatter,      ///< (values, index): `destination[.., index[.., i, ..], ..] = values[.., i, ..]`; the last wins.
  scatter_add,  ///< The same with `+=`, in the order of `i`. f16 and bf16 add up in f32.
  scatter_product, scatter_min, scatter_max,  ///< Likewise.
  /// The i64 positions that put u32 or u64 keys in ascending order, with equal ones as they were. A `shape` that
  /// is shorter along the axis asks for the first few.
  argsort,
  /// (values, cuts): the vector of integers `cuts` divides the axis into one segment more than it has entries, and
  /// each is reduced.
  segment_sum, segment_product, segment_min, segment_max,

  /// (index, size, stride), all i64 and the last two scalars: `index * stride`. A negative index counts from `size`,
  /// and one that is out of range fails as a gather's does.
  index_offset,

  log2, log10,  ///< Elementwise. A released code keeps its number, so new ones come last.
};
// clang-format on

/// An input of an op: a tensor, a scalar, or nothing. It must not outlive a named tensor that it refers to,
/// but it keeps a temporary.
class Operand {
 public:
  Operand() = default;
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(const Tensor&& tensor) : tensor_(detail::TensorReference::to_temporary(tensor)) {}
  Operand(Scalar scalar) : scalar_(scalar), is_scalar_(true) {}
  template <Element T>
  Operand(T value) : Operand(Scalar(value)) {}

  bool is_tensor() const { return tensor_.get() != nullptr; }
  bool is_scalar() const { return is_scalar_; }
  const Tensor& tensor() const { return *tensor_.get(); }
  Scalar scalar() const { return scalar_; }

  /// A copy that keeps nothing, and must not outlive this one.
  Operand borrowed() const { return {tensor_.get(), scalar_, is_scalar_}; }

 private:
  Operand(const Tensor* tensor, Scalar scalar, bool is_scalar)
      : tensor_(tensor), scalar_(scalar), is_scalar_(is_scalar) {}

  detail::TensorReference tensor_;
  Scalar scalar_;
  bool is_scalar_ = false;
};

/// One primitive op, as `register_op` takes it. It must not outlive the named tensors that it refers to.
struct OperationIr {
  OpCode code = OpCode::cast;
  std::array<Operand, 3> inputs{};

  /// The view to write, with the result's dtype and shape; elementwise inputs broadcast up to it. It may
  /// overlap the inputs, which are read first, but not itself. Without one, the result gets a new storage.
  const Tensor* destination = nullptr;

  /// The result's shape, for an elementwise op, `iota` or `argsort` that has no destination.
  const Dims* shape = nullptr;

  /// The result's dtype, for a `cast` or an op on scalars alone that has no destination. A `contract` of f16
  /// or bf16 may ask for f32, and is then not rounded.
  std::optional<DType> dtype = std::nullopt;

  /// Bit `k` selects axis `k`.
  std::uint32_t axes = 0;

  /// Whether reduced axes stay in the result, with size 1.
  bool keep_dims = false;

  /// For a `contract` of f32. Other ops ignore it.
  Precision precision = Precision::exact;
};

}  // namespace frit
