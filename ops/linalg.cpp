#include "ops/linalg.h"

#include <algorithm>

#include <frit/linalg.h>
#include <frit/views.h>

#include "ops/primitives.h"

namespace frit {

void ops::require_multipliable(std::string_view name, const Tensor& a, DType dtype, const Dims& shape) {
  require_defined(name, a);
  const auto reject = [&](const std::string& reason) {
    fail("{}: cannot multiply {} by {}{}: {}", name, to_string(a), name_of(dtype), to_string(shape), reason);
  };
  const int rank = shape.size();
  if (a.rank() == 0 || rank == 0) reject("each needs at least one axis");
  if (const std::int64_t inner = shape[std::max(rank - 2, 0)]; a.shape().back() != inner) {
    reject(fmt::format("inner sizes {} and {} differ", a.shape().back(), inner));
  }
  for (int from_end = 3; from_end <= std::min(a.rank(), rank); ++from_end) {
    const std::int64_t left = a.shape()[a.rank() - from_end];
    const std::int64_t right = shape[rank - from_end];
    if (left != right && left != 1 && right != 1) {
      reject(fmt::format("batch sizes {} and {} differ", left, right));
    }
  }
}

void ops::require_linear(const Tensor& x, DType dtype, const Dims& shape, const Tensor& bias) {
  require_defined("linear", x);
  if (shape.size() != 2 || x.rank() == 0 || x.shape().back() != shape[1]) {
    fail("linear: cannot apply a weight of {}{} to {}: they must be [outputs,inputs] and [..,inputs]",
         name_of(dtype), to_string(shape), to_string(x));
  }
  require_shape("linear", "bias", bias, {shape[0]});
}

namespace {

Tensor multiply_matrices(const Tensor& a, const Tensor& b, bool rounds) {
  ops::require_defined("matmul", b);
  ops::require_multipliable("matmul", a, b.dtype(), b.shape());
  const DType dtype = promote(a.dtype(), b.dtype());
  const DType result = rounds ? dtype : ir::compute_dtype(dtype);
  const ops::Converted left(a, dtype);
  const ops::Converted right(b, dtype);
  if (b.rank() == 1) return ops::contract(*left, *right, 1U << (a.rank() - 1), result);
  if (a.rank() == 1) return ops::contract(unsqueeze(*left, -1), *right, 1U << (b.rank() - 2), result);
  // [.., m, k, 1] by [.., 1, k, n].
  return ops::contract(unsqueeze(*left, -1), unsqueeze(*right, -3), 1U << (std::max(a.rank(), b.rank()) - 1),
                       result);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) { return multiply_matrices(a, b, true); }
Tensor unrounded_matmul(const Tensor& a, const Tensor& b) { return multiply_matrices(a, b, false); }

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  ops::require_defined("linear", weight);
  ops::require_linear(x, weight.dtype(), weight.shape(), bias);
  if (!bias.defined()) return matmul(x, transpose(weight));
  return ops::rounded(unrounded_matmul(x, transpose(weight)) + bias,
                      promote(promote(x.dtype(), weight.dtype()), bias.dtype()));
}

}  // namespace frit
