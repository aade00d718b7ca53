#include "tests/harness/samples.h"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "ir/bits.h"

namespace frit::test {
namespace {

Tensor tabulate(const Dims& shape, DType dtype, const std::function<Scalar(std::int64_t)>& element) {
  const std::int64_t count = Layout::contiguous(shape).element_count();
  HostData data{dtype, shape, std::vector<std::byte>(count * size_of(dtype))};
  for (std::int64_t i = 0; i < count; ++i) {
    const ir::Word bits = ir::encode(element(i), dtype);
    std::memcpy(&data.bytes[i * size_of(dtype)], &bits, size_of(dtype));
  }
  return from_host(data, device());
}

std::int64_t scramble(std::int64_t i, int seed) {
  return ((7 * i * i) + ((31 + (2 * seed)) * i) + (17 * seed)) % 251;
}

}  // namespace

Tensor tensor(const Values& values, const Dims& shape, DType dtype) {
  return tabulate(shape, dtype, [&](std::int64_t i) { return values.at(i); });
}

Tensor vector(const Values& values, DType dtype) { return tensor(values, {std::ssize(values)}, dtype); }

Tensor counting(const Dims& shape, DType dtype) {
  return tabulate(shape, dtype, [](std::int64_t i) { return i; });
}

Tensor sample(const Dims& shape, DType dtype, int seed) {
  return tabulate(shape, dtype, [&](std::int64_t i) -> Scalar {
    const std::int64_t whole = scramble(i, seed) - 125;
    if (is_float(dtype)) return static_cast<double>(whole) / 64;
    return dtype == DType::boolean ? Scalar(whole > 0) : Scalar(whole);
  });
}

Tensor sample_indices(const Dims& shape, std::int64_t size, DType dtype) {
  return tabulate(shape, dtype, [&](std::int64_t i) { return scramble(i, 1) % size; });
}

Tensor strided_sample(const Dims& shape, DType dtype, int seed) {
  Dims reversed = shape;
  reversed[0] *= 2;
  std::ranges::reverse(reversed);
  Dims axes;
  for (int axis = shape.size() - 1; axis >= 0; --axis) axes.push_back(axis);
  return slice(permute(sample(reversed, dtype, seed), axes), 0, -1, to_end, -2);
}

Values values(const Tensor& x) { return to_doubles(x.read()); }

std::string text(const Tensor& x) {
  std::string result = to_string(x);
  for (const double value : values(x)) result += std::isnan(value) ? " nan" : fmt::format(" {:.9g}", value);
  return result;
}

std::int64_t kernels(const std::function<Tensor()>& work) {
  return count([&] { return std::vector{work()}; }).kernels_launched;
}

double tolerance_for(DType dtype) {
  switch (dtype) {
    case DType::bf16: return 0x1p-8;
    case DType::f16: return 0x1p-11;
    case DType::f32: return 2e-6;
    case DType::f64: return 1e-14;
    default: return 0;
  }
}

}  // namespace frit::test
