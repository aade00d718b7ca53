#include <algorithm>
#include <cmath>

#include <frit/creation.h>

#include "ops/primitives.h"

namespace frit {
namespace {

/// How many steps from `start` stay before `stop`. A long double holds every 64-bit integer.
template <class Real>
std::int64_t count_steps(Real start, Real stop, Real step) {
  const Real count = std::ceil((stop - start) / step);
  if (step == 0 || std::isnan(count) || count >= Real{0x1p63}) {
    fail("arange: cannot count from {} to {} in steps of {}", start, stop, step);
  }
  return static_cast<std::int64_t>(std::max(count, Real{0}));
}

long double exact_integer(Scalar value) {
  return value.dtype() == DType::i64 ? static_cast<long double>(value.as<std::int64_t>()) : value.bits();
}

}  // namespace

Tensor empty(const Dims& shape, DType dtype, Device device) {
  const Layout layout = Layout::contiguous(shape);
  return {GlobalFusionClient(device).create_empty_handle(layout.element_count() * size_of(dtype)), dtype,
          layout};
}

Tensor full(const Dims& shape, Scalar value, DType dtype, Device device) {
  return ops::submit(device, {.code = OpCode::cast, .inputs = {value}, .shape = &shape, .dtype = dtype});
}

Tensor zeros(const Dims& shape, DType dtype, Device device) { return full(shape, 0, dtype, device); }
Tensor ones(const Dims& shape, DType dtype, Device device) { return full(shape, 1, dtype, device); }

Tensor empty_like(const Tensor& model) { return empty(model.shape(), model.dtype(), model.device()); }
Tensor zeros_like(const Tensor& model) { return full_like(model, 0); }
Tensor ones_like(const Tensor& model) { return full_like(model, 1); }

Tensor full_like(const Tensor& model, Scalar value) {
  return full(model.shape(), value, model.dtype(), model.device());
}

Tensor arange(std::int64_t count, DType dtype, Device device) {
  if (count < 0) fail("arange: the count {} is negative", count);
  return ops::iota({count}, dtype, device);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, DType dtype, Device device) {
  const bool is_real = is_float(start.dtype()) || is_float(stop.dtype()) || is_float(step.dtype());
  const std::int64_t count =
      is_real ? count_steps(start.as<double>(), stop.as<double>(), step.as<double>())
              : count_steps(exact_integer(start), exact_integer(stop), exact_integer(step));
  return ops::rounded((arange(count, is_real ? DType::f64 : DType::i64, device) * step) + start, dtype);
}

Tensor from_bytes(std::span<const std::byte> bytes, const Dims& shape, DType dtype, Device device) {
  const Layout layout = Layout::contiguous(shape);
  if (const std::int64_t needed = layout.element_count() * size_of(dtype); needed != std::ssize(bytes)) {
    fail("from_host: {}{} takes {} bytes, but {} were given", name_of(dtype), to_string(shape), needed,
         bytes.size());
  }
  return {GlobalFusionClient(device).upload(bytes), dtype, layout};
}

}  // namespace frit
