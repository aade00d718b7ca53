#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include <frit/client.h>
#include <frit/elementwise.h>

#include "ir/op_table.h"
#include "support/error.h"

// What the Tensor layer is composed from. A `name` is the public function's, for error messages.

namespace frit::ops {

/// Queues a primitive on the current stream of the device that holds `anchor`.
inline Tensor submit(const Tensor& anchor, const OperationIr& op) {
  return GlobalFusionClient::of(anchor).register_op(Stream::current(), op);
}

inline Tensor submit(Device device, const OperationIr& op) {
  return GlobalFusionClient(device).register_op(Stream::current(), op);
}

inline Tensor reduce(OpCode code, const Tensor& x, std::uint32_t axes, bool keep_dims) {
  return submit(x, {.code = code, .inputs = {x}, .axes = axes, .keep_dims = keep_dims});
}

inline Tensor contract(const Tensor& a, const Tensor& b, std::uint32_t axes,
                       std::optional<DType> dtype = std::nullopt) {
  return submit(a, {.code = OpCode::contract,
                    .inputs = {a, b},
                    .dtype = dtype,
                    .axes = axes,
                    .precision = current_precision()});
}

/// Each element's row-major position.
Tensor iota(const Dims& shape, DType dtype, Device device);

/// Each position of one axis, with size 1 on the other axes of a tensor of that rank.
Tensor iota_along(int axis, std::int64_t count, int rank, DType dtype, Device device);

/// The least of `positions` where `x` is NaN or equals its reduction by `extreme`, over the masked axes. No
/// position may be above `limit`.
Tensor first_position_of(OpCode extreme, const Tensor& x, const Tensor& positions, std::int64_t limit,
                         std::uint32_t axes, bool keep_dims);

// Arguments.

inline void require_defined(std::string_view name, const Tensor& x) {
  if (!x.defined()) fail("{}: the tensor is undefined", name);
}

/// Counts a negative axis from the end, among the axes of `x` and `new_axes` more.
inline int resolve_axis(std::string_view name, const Tensor& x, std::int64_t axis, int new_axes = 0) {
  require_defined(name, x);
  const int rank = x.rank() + new_axes;
  if (axis < -rank || axis >= rank) fail("{}: axis {} is out of range for {}", name, axis, to_string(x));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

/// Throws unless `x`, which the caller knows as `role`, is undefined or has that shape.
void require_shape(std::string_view name, std::string_view role, const Tensor& x, const Dims& shape);

/// A mask of the last `count` of `rank` axes.
constexpr std::uint32_t trailing_axes(int rank, int count) { return ((1U << count) - 1) << (rank - count); }

// Dtypes.

/// What a real function of `dtype` gives.
constexpr DType real_dtype(DType dtype) { return is_float(dtype) ? dtype : DType::f32; }

/// What a composite computes in, so that its result is rounded once.
constexpr DType working_dtype(DType dtype) { return ir::compute_dtype(real_dtype(dtype)); }

/// Holds positions up to `count`. i32 fills twice as many vector lanes.
constexpr DType position_dtype(std::int64_t count) {
  return count <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
}

/// Whether an integer dtype holds an integer scalar's value.
bool holds(DType dtype, Scalar value);

/// An operand in a given dtype. Unlike `cast`, it does not copy a tensor that has that dtype already.
class Converted {
 public:
  Converted(const Operand& operand, DType dtype) : operand_(operand.borrowed()) {
    if (operand.is_tensor() && operand.tensor().defined() && operand.tensor().dtype() != dtype) {
      operand_ = converted_.emplace(cast(operand.tensor(), dtype));
    }
  }
  Converted(const Converted&) = delete;
  Converted& operator=(const Converted&) = delete;

  const Operand& operand() const { return operand_; }
  const Tensor& operator*() const { return operand_.tensor(); }

 private:
  std::optional<Tensor> converted_;
  Operand operand_;
};

/// `cast` for a result, which is moved if it has that dtype already.
inline Tensor rounded(Tensor&& result, DType dtype) {
  return result.dtype() == dtype ? std::move(result) : cast(result, dtype);
}

/// Applies a real function to `x` in its working dtype.
template <class Function>
Tensor widened(const Tensor& x, const Function& function) {
  if (x.dtype() == working_dtype(x.dtype())) return function(x);
  return rounded(function(cast(x, DType::f32)), real_dtype(x.dtype()));
}

/// The operand as a tensor of that dtype. A scalar gets rank 0.
Tensor as_tensor(const Operand& operand, DType dtype, Device device);

}  // namespace frit::ops
