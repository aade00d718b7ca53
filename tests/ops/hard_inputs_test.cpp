// Inputs on which the plain algorithms lose their accuracy. tests/torch/test_accuracy.py measures many more
// ops, against PyTorch.

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

constexpr double ulp = 0x1p-23;

/// A simulated device is slow, and its threads each take few terms anyway.
std::int64_t many() { return device().type == DeviceType::cpu || full() ? 1'000'000 : 60'000; }

Tensor filled(const Dims& shape, double value, DType dtype = DType::f32) {
  Tensor x = frit::full(shape, value, dtype, device());
  client().sync();
  return x;
}

double only(const Tensor& x) { return values(x).at(0); }
double worst_distance(const Tensor& x, double from) { return only(max(abs(cast(x, DType::f64) - from))); }

}  // namespace

TEST_CASE("the error of a sum does not grow with its length", "[device][hard_inputs]") {
  const DType dtype = GENERATE(DType::f32, DType::f64);
  const double term = dtype == DType::f32 ? 1000.3F : 1000.3;
  const double allowed = 3 * term * (dtype == DType::f32 ? ulp : 0x1p-52);
  const Tensor x = filled({many()}, term, dtype);
  CHECK(worst_distance(mean(x), term) <= allowed);
  CHECK(worst_distance(mean(reshape(x, {-1, 20}), 0), term) <= allowed);
  CHECK(worst_distance(mean(reshape(x, {20, -1}), 1), term) <= allowed);
  CHECK(worst_distance(mean(reshape(x, {-1, 4, 50}), {0, 2}), term) <= allowed);
  CHECK(worst_distance(matmul(x, ones_like(x)) / many(), term) <= allowed);
}

TEST_CASE("a long sum keeps infinities and NaNs as they are", "[device][hard_inputs]") {
  const int axis = GENERATE(0, 1);
  const Tensor x = filled({600, 600}, 1);
  const auto put = [&](int line, int place, double value) {
    assign(select(select(x, 1 - axis, line), 0, place), value);
  };
  put(0, 3, infinity);
  put(1, 3, infinity);
  put(1, 500, -infinity);
  put(2, 3, 3e38);
  put(2, 19, 3e38);
  CHECK(text(slice(sum(x, axis), 0, 0, 4)) == "f32[4] inf nan inf 600");
}

TEST_CASE("a variance does not take on the error of its mean", "[device][hard_inputs]") {
  const Tensor equal = filled({2, 3, many() / 6}, 200.3);
  const Tensor nothing;
  CHECK(worst_distance(variance(equal), 0) == 0);
  CHECK(worst_distance(layer_norm(equal, nothing, nothing), 0) == 0);
  CHECK(worst_distance(batch_norm(equal, nothing, nothing, nothing, nothing, {.training = true}), 0) == 0);

  const Tensor offset = (sample({many()}) * 0.01) + 1000.3;
  const double exact = only(variance(cast(offset, DType::f64)));
  CHECK(worst_distance(variance(offset), exact) <= 4 * ulp * exact);
  CHECK(text(variance(vector({1e30, -1e30, 3e30}))) == "f32[] inf");
}

TEST_CASE("a long scan is as exact as a short one", "[device][hard_inputs]") {
  const std::int64_t length = GENERATE(std::int64_t{5000}, many());
  const Tensor sums = cumsum(filled({length}, 0.1), 0);
  CHECK(worst_distance(sums / ((arange(length, DType::f64, device()) + 1) * double{0.1F}), 1) <= ulp);
  const double factor = 1.00001F;
  CHECK(only(select(cumprod(filled({length}, factor), 0), 0, -1)) ==
        Approx(std::pow(factor, length)).epsilon(ulp));
}

TEST_CASE("a long scan overflows only where the running value does", "[device][hard_inputs]") {
  for (const auto& [dtype, factor] : {std::pair(DType::f32, 1.2), std::pair(DType::f64, 1e10)}) {
    const Tensor factors = filled({17'000}, factor, dtype);
    assign(select(factors, 0, 0), 0);
    CHECK(worst_distance(cumprod(factors, 0), 0) == 0);
  }
  const Tensor terms = filled({17'000}, 0);
  assign(select(terms, 0, 0), -0x1.8p127);
  assign(slice(terms, 0, 5000, 5002), 0x1.8p127);
  CHECK(worst_distance(slice(cumsum(terms, 0), 0, 5001), 0x1.8p127) == 0);
}

TEST_CASE("a half product is rounded once, after its bias", "[device][hard_inputs]") {
  const auto matrix = [](const Values& row, DType dtype) { return tensor(row, {1, std::ssize(row)}, dtype); };
  const DType bf16 = DType::bf16;
  CHECK(text(linear(matrix({256, 1}, bf16), matrix({1, 1}, bf16), vector({-256}, bf16))) == "bf16[1,1] 1");
  const Tensor large = matrix({256}, DType::f16);
  CHECK(text(unrounded_matmul(large, large)) == "f32[1,1] 65536");
  CHECK(text(unrounded_matmul(vector({3}), vector({2}))) == "f32[] 6");
  // The larger goes to cuBLASLt.
  for (const std::int64_t rows : {40, 368}) {
    const Tensor tiled = filled({rows, 257}, 1, bf16);
    CHECK(worst_distance(linear(tiled, tiled, filled({rows}, -256, bf16)), 1) == 0);
  }
}

TEST_CASE("a half scatter adds up in f32", "[device][hard_inputs]") {
  const DType dtype = GENERATE(DType::bf16, DType::f16);
  // With 5,000 rows, most are not named.
  const std::int64_t rows = GENERATE(2, 5000);
  const double start = dtype == DType::f16 ? 2048 : 0;
  const Tensor totals = filled({rows, 3}, start, dtype);
  scatter_add(slice(totals, 1, 1), 0, filled({300, 1}, 1, DType::i64), filled({300, 2}, 1, dtype));
  CHECK(values(slice(totals, 0, 0, 2)) == Values{start, start, start, start, start + 300, start + 300});
  CHECK(worst_distance(select(totals, 1, 0), start) == 0);
  scatter_add(totals, 0, filled({1, 1}, static_cast<double>(rows), DType::i64), 1);
  CHECK_THROWS_WITH(totals.read(), Catch::StartsWith("scatter_add: index"));
}

TEST_CASE("a bound outside an integer dtype does not wrap", "[device][hard_inputs]") {
  const Tensor bytes = vector({0, 5, 200}, DType::u8);
  CHECK(text(clamp(bytes, -1, 256)) == "u8[3] 0 5 200");
  CHECK(text(minimum(300, bytes)) == "u8[3] 0 5 200");
  CHECK(text(maximum(bytes, 300)) == "u8[3] 255 255 255");
  CHECK(text(clamp(vector({-100, 100}, DType::i8), -200, 50)) == "i8[2] -100 50");
  CHECK(text(bytes > -1) == text(vector({1, 1, 1}, DType::boolean)));
}

}  // namespace frit::test
