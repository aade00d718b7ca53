#include "ops/primitives.h"

#include <frit/creation.h>

#include "ir/bits.h"

namespace frit::ops {

Tensor iota(const Dims& shape, DType dtype, Device device) {
  return rounded(submit(device, {.code = OpCode::iota, .shape = &shape}), dtype);
}

Tensor iota_along(int axis, std::int64_t count, int rank, DType dtype, Device device) {
  Dims shape = Dims::filled(rank, 1);
  shape[axis] = count;
  return iota(shape, dtype, device);
}

Tensor first_position_of(OpCode extreme, const Tensor& x, const Tensor& positions, std::int64_t limit,
                         std::uint32_t axes, bool keep_dims) {
  Tensor is_extreme = x == reduce(extreme, x, axes, true);
  if (is_float(x.dtype())) is_extreme = is_extreme | isnan(x);
  return rounded(reduce(OpCode::reduce_min, where(is_extreme, positions, limit), axes, keep_dims),
                 DType::i64);
}

void require_shape(std::string_view name, std::string_view role, const Tensor& x, const Dims& shape) {
  if (x.defined() && x.shape() != shape) {
    fail("{}: the {} is {}, but must have shape {}", name, role, to_string(x), to_string(shape));
  }
}

bool holds(DType dtype, Scalar value) {
  const auto is_negative = [](Scalar x) { return x.dtype() == DType::i64 && x.as<std::int64_t>() < 0; };
  const Scalar wrapped = ir::decode(ir::encode(value, dtype), dtype);
  return wrapped.bits() == value.bits() && is_negative(wrapped) == is_negative(value);
}

Tensor as_tensor(const Operand& operand, DType dtype, Device device) {
  return operand.is_tensor() ? cast(operand.tensor(), dtype) : full({}, operand.scalar(), dtype, device);
}

}  // namespace frit::ops
