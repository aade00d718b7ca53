// Products on a GPU: tensor cores, tiles and split depths. Any device must get them right, and the simulator
// says how they ran.

#include "tests/cuda/driver_calls.h"
#include "tests/cuda/inputs.h"
#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

bool simulates_tensor_cores() { return is_simulated() && architecture_name(device()) >= "sm_80"; }

/// Checks the results, and whether that counter of the simulator moved.
void check_uses(std::int64_t Counters::* counter, bool is_expected, const std::function<Tensors()>& program,
                double tolerance = 0) {
  client().sync();
  const std::int64_t before = driver_counters().*counter;
  check_against_reference(program, tolerance);
  CHECK((driver_counters().*counter > before) == (is_expected && simulates_tensor_cores()));
}

void check_on_tensor_cores(const std::function<Tensor()>& program, double tolerance = 0) {
  check_uses(&Counters::tensor_core_work, true, [&] { return Tensors{program()}; }, tolerance);
}

Tensor matrix(std::int64_t rows, std::int64_t columns, DType dtype, bool lies_by_columns) {
  return lies_by_columns ? transpose(whole_numbers({columns, rows}, dtype))
                         : whole_numbers({rows, columns}, dtype);
}

Tensor product(const Tensor& a, const Tensor& b) {
  return is_float(a.dtype()) ? unrounded_matmul(a, b) : matmul(cast(a, DType::i32), cast(b, DType::i32));
}

TEST_CASE("tensor cores take every narrow dtype, lying either way, aligned or not", "[device][schedule]") {
  const PrecisionGuard precision(Precision::tf32);
  int index = 0;
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::i8}) {
    for (int layout = 0; layout < 4; ++layout) {
      if (!is_sampled(index++, dtype == DType::bf16 ? 1 : 3)) continue;
      for (const auto [m, k, n] : {std::array<std::int64_t, 3>{48, 208, 80}, {37, 131, 67}}) {
        CAPTURE(name_of(dtype), layout, m);
        const Tensor a = matrix(m, k, dtype, layout % 2 != 0);
        const Tensor b = matrix(k, n, dtype, layout / 2 != 0);
        check_on_tensor_cores([&] { return product(a, b); });
      }
    }
  }
  const Tensor pixels = whole_numbers({20, 64}, DType::u8, 0, 255);
  const Tensor weights = whole_numbers({64, 24}, DType::i8, -128, 127);
  check_on_tensor_cores([&] { return product(pixels, weights); });
}

TEST_CASE("aligned panels are copied, and others give the same bits", "[device][schedule]") {
  const Tensor numbers = cast(sin(whole_numbers({(40 * 328) + 1}, DType::f32, -99, 99)), DType::bf16);
  const Tensor misaligned = reshape(slice(numbers, 0, 1), {40, 328});
  const Tensor aligned = clone(misaligned);
  const auto square = [](const Tensor& x) { return unrounded_matmul(x, transpose(x)); };
  check_uses(&Counters::shared_copies, true, [&] { return Tensors{square(aligned)}; }, 1e-6);
  check_uses(&Counters::shared_copies, false, [&] { return Tensors{square(misaligned)}; }, 1e-6);
  if (device().type != DeviceType::cpu)
    CHECK((square(aligned).read().bytes == square(misaligned).read().bytes));
}

TEST_CASE("f32 stays off tensor cores until it may be rounded", "[device][schedule]") {
  const Tensor a = sin(whole_numbers({40, 64}, DType::f32, -99, 99));
  const auto square = [&] { return Tensors{matmul(a, transpose(a))}; };
  check_uses(&Counters::tensor_core_work, false, square, 1e-6);
  for (const auto& [precision, tolerance] : {std::pair(Precision::tf32, 4e-4), {Precision::bf16, 3e-3}}) {
    const PrecisionGuard guard(precision);
    check_uses(&Counters::tensor_core_work, true, square, tolerance);
  }
  CHECK(current_precision() == Precision::exact);
}

TEST_CASE("every tile fuses its prologue and its epilogue", "[device][schedule]") {
  const DType dtype = GENERATE(DType::bf16, DType::f32);
  // The batches decide the tile. The depth is too short for a library.
  for (const auto [batches, m, n] :
       {std::array<std::int64_t, 3>{2, 13, 72}, {66, 13, 72}, {40, 67, 72}, {132, 65, 72}}) {
    CAPTURE(name_of(dtype), batches);
    const Tensor a = whole_numbers({batches, m, 24}, dtype);
    const Tensor b = whole_numbers({batches, 24, n}, dtype);
    const Tensor bias = whole_numbers({n}, dtype);
    // A prologue that does not give 0 for 0 would show if it ran past the end of the inner axis.
    const auto fused = [&] { return relu(matmul(a + 1, b - 2) + bias); };
    check_uses(&Counters::tensor_core_work, is_half(dtype), [&] { return Tensors{fused()}; });
    CHECK(kernels(fused) == 1);
  }
}

TEST_CASE("a long depth is split until the device is full", "[device][schedule]") {
  const DType dtype = GENERATE(DType::f16, DType::f32);
  const std::int64_t depth = GENERATE(65'536, 50'001);
  const Tensor a = whole_numbers({16, depth}, dtype, -1, 1);
  const Tensor b = whole_numbers({depth, 16}, dtype, -1, 1);
  const Counters before = driver_counters();
  check_against_reference([&]() -> Tensors { return {unrounded_matmul(a, b) + 1}; });
  const Counters after = driver_counters();
  CHECK((after.narrow_work - before.narrow_work) * 10 <= after.work - before.work);
}

TEST_CASE("a few rows take quantized weights on tensor cores", "[device][schedule]") {
  const int bits = GENERATE(8, 4);
  const QuantizedTensor weight = quantize(sample({80, 256}), {.bits = bits, .block_size = 128});
  const Tensor x = sample({5, 256}, DType::bf16);
  client().sync();
  check_on_tensor_cores([&] { return linear(x, weight); }, tolerance_for(DType::bf16));
}

TEST_CASE("convolutions of halves, and their gradients, run on tensor cores", "[device][schedule]") {
  const auto [dtype, is_channels_last, stride] =
      GENERATE(std::tuple(DType::bf16, false, 1), std::tuple(DType::f16, true, 2));
  const auto image = [&, dtype = dtype, is_channels_last = is_channels_last](const Dims& shape) {
    const Tensor x = whole_numbers(shape, dtype, -1, 1);
    return is_channels_last ? channels_last(x) : x;
  };
  const ConvolutionOptions options = {.stride = {stride}, .padding = {1}, .channels_last = is_channels_last};
  const Tensor x = image({2, 16, 10, 10});
  const Tensor weight = image({24, 16, 3, 3});
  const Tensor gradient = image({2, 24, 10 / stride, 10 / stride});
  check_on_tensor_cores([&] { return convolution(x, weight, {}, options); });
  check_on_tensor_cores([&] { return convolution_backward_input(gradient, weight, x.shape(), options); });
  check_on_tensor_cores([&] { return convolution_backward_weight(gradient, x, weight.shape(), options); });
}

TEST_CASE("attention of halves is one kernel on tensor cores", "[device][schedule]") {
  const auto [dtype, width, is_causal] =
      GENERATE(std::tuple(DType::bf16, 64, true), std::tuple(DType::f16, 80, false),
               std::tuple(DType::bf16, 19, true));
  CAPTURE(width);
  const Tensor query = sample({2, 130, width}, dtype, 1);
  const Tensor key = sample({2, 150, width}, dtype, 2);
  const Tensor value = sample({2, 150, width}, dtype, 3);
  const auto attend = [&, is_causal = is_causal] {
    return attention(query, key, value, {.causal = is_causal});
  };
  check_on_tensor_cores(attend, tolerance_for(dtype));
  CHECK(kernels(attend) == 1);
}

TEST_CASE("the gradients of attention run on tensor cores", "[device][schedule]") {
  const auto wide = [](int seed) { return sample({2, 136, 32}, DType::bf16, seed); };
  const std::array halves = {wide(1), wide(2), wide(3), wide(4)};
  const Tensor shift = sample({2, 136, 1}) + 4;
  const auto gradients = [&]() -> Tensors {
    const PrecisionGuard precision(DType::bf16);
    const auto [query, key, value, gradient] =
        std::array{cast(halves[0], DType::f32), cast(halves[1], DType::f32), cast(halves[2], DType::f32),
                   cast(halves[3], DType::f32)};
    const Tensor weights = exp((matmul(query, transpose(key)) / 8) - shift);
    const Tensor of_scores = weights * (matmul(gradient, transpose(value)) - shift);
    return {matmul(of_scores, key), matmul(transpose(of_scores), query),
            matmul(transpose(weights), gradient)};
  };
  client().sync();
  check_uses(&Counters::tensor_core_work, true, gradients, tolerance_for(DType::bf16));
  CHECK(count(gradients).kernels_launched <= 2);
}

TEST_CASE("multiply halves", "[.child]") {
  const Tensor x = whole_numbers({2, 70, 64}, DType::bf16);
  check_uses(&Counters::tensor_core_work, false, [&]() -> Tensors { return {matmul(x, transpose(x))}; });
  check_uses(&Counters::tensor_core_work, false, [&]() -> Tensors { return {attention(x, x, x)}; }, 1e-2);
}

TEST_CASE("a card before compute capability 8.0 multiplies halves plainly", "[.simulator]") {
  CHECK(run_child("multiply halves", {"FRIT_SIMULATOR_CAPABILITY=75"}).status == 0);
}

TEST_CASE("a map turns transposed inputs, of any size", "[device][schedule]") {
  const DType dtype = GENERATE(DType::boolean, DType::bf16, DType::f64);
  const Tensor x = whole_numbers({3, 45, 5, 70}, dtype, 0, 1);
  const Tensor y = whole_numbers({3, 70, 5, 45}, dtype, 0, 1);
  check_against_reference([&]() -> Tensors {
    const Tensor result = empty_like(y);
    assign(result, maximum(transpose(x, 1, 3), y));
    return {result};
  });
}

}  // namespace
}  // namespace frit::test
