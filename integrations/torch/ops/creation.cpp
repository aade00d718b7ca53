#include <cmath>

#include "support.h"
#include "tables.h"
#include "triangle.h"

// Torch makes most new tensors by calling `empty`, and then one of these on it.

namespace torch_frit::ops {
namespace {

void fill(const Tensor& x, const Operand& value) {
  require_filler(value, x.dtype());
  // An expanded tensor may be filled.
  Dims shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.layout().strides[axis] == 0 && shape[axis] > 1) shape[axis] = 1;
  }
  assign(leading_block(x, shape), value);
}

Tensor count_up(Scalar start, Scalar end, Scalar step, const Tensor& out) {
  const bool is_real = is_float(start.dtype()) || is_float(end.dtype()) || is_float(step.dtype());
  require(is_float(out.dtype()) || (is_integer(out.dtype()) && !is_real), "the steps are not of its kind");
  require((end.as<double>() - start.as<double>()) * step.as<double>() >= 0, "the step leads away");
  return arange(start, end, step, out.dtype(), out.device());
}

/// Each half is counted from its own end, so that both ends are exact.
Tensor evenly_spaced(double start, double end, std::int64_t count, Device device) {
  const Tensor numbers = arange(count, DType::f64, device);
  if (count <= 1) return numbers + start;
  const double step = (end - start) / static_cast<double>(count - 1);
  return where(numbers < count / 2, start + (numbers * step), end - ((count - 1 - numbers) * step));
}

Tensor linear_space(double start, double end, std::int64_t count, const Tensor& out) {
  require(is_float(out.dtype()), "it needs floats");
  return cast(evenly_spaced(start, end, count, out.device()), out.dtype());
}

Tensor logarithmic_space(double start, double end, std::int64_t count, double base, const Tensor& out) {
  require(is_float(out.dtype()), "it needs floats");
  return cast(pow(base, evenly_spaced(start, end, count, out.device())), out.dtype());
}

Tensor identity(std::int64_t rows, std::int64_t columns, const Tensor& out) {
  const Tensor row_numbers = unsqueeze(arange(rows, DType::i64, out.device()), 1);
  return cast(row_numbers == arange(columns, DType::i64, out.device()), out.dtype());
}

template <decltype(&lower_triangle) triangle>
Tensor triangle_indices(std::int64_t rows, std::int64_t columns, std::int64_t offset,
                        std::optional<DType> dtype, const Call& call) {
  return cast(stack(triangle(rows, columns, offset, call.device)), dtype.value_or(DType::i64));
}

}  // namespace

Table creation_ops() {
  return {
      Lowering("fill_.Scalar fill_.Tensor", fill).moving({0, 1}),
      {"zero_", [](const Tensor& x) { fill(x, 0); }},
      {"_efficientzerotensor",
       [](const Dims& shape, std::optional<DType> dtype, const Call& call) {
         return zeros(shape, dtype.value_or(call.default_dtype), call.device);
       }},
      {"arange.start_out", count_up},
      {"linspace.out", linear_space},
      {"logspace.out", logarithmic_space},
      {"eye.m_out", identity},
      {"eye.out", [](std::int64_t size, const Tensor& out) { return identity(size, size, out); }},
      {"tril_indices", triangle_indices<lower_triangle>},
      {"triu_indices", triangle_indices<upper_triangle>},
  };
}

}  // namespace torch_frit::ops
