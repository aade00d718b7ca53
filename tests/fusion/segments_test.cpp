// Folds of segments, whose lengths only the device knows.

#include <algorithm>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;
using enum DType;

}  // namespace

TEST_CASE("cuts divide an axis into segments", "[device][segments]") {
  const ModeGuard guard(GENERATE(true, false) ? client().execution_mode() : ExecutionMode::reference);
  const Tensor x = counting({7}) + 1;
  const Tensor cuts = vector({2, 2, 5}, i32);
  CHECK(text(segment_sum(x, 0, cuts)) == "f32[4] 3 0 12 13");
  CHECK(text(segment_prod(x, 0, cuts)) == "f32[4] 2 1 60 42");
  CHECK(text(segment_min(x, 0, cuts)) == "f32[4] 1 inf 3 6");
  CHECK(text(segment_max(x, 0, cuts)) == "f32[4] 2 -inf 5 7");
  CHECK(text(segment_sum(x > 3, 0, cuts)) == "i64[4] 0 0 2 2");
  CHECK(text(segment_sum(x, 0, vector({-4, 5, 3, 99}, i64))) == "f32[5] 0 15 0 22 0");
  CHECK(text(segment_sum(x, 0, vector({}, i64))) == "f32[1] 28");
  CHECK(text(segment_prod(counting({0, 2}), 0, vector({0}, i64))) == "f32[2,2] 1 1 1 1");
  CHECK(text(segment_sum(counting({3, 0}), 0, cuts)) == "f32[4,0]");
  CHECK(text(segment_sum(counting({2, 1}) + 1, 1, vector({0, 1}, u8))) == "f32[2,3] 0 1 0 0 2 0");
}

TEST_CASE("segments of any length are folded along and across memory", "[device][segments]") {
  const DType dtype = GENERATE(u8, i64, bf16, f32);
  const auto [shape, axis] = GENERATE(
      table<Dims, int>({{{3000}, 0}, {{3000, 67}, 0}, {{3000, 3}, 0}, {{5, 3000}, 1}, {{2, 3000, 40}, 1}}));
  CAPTURE(dtype, shape);
  const Tensor x = shape.size() == 2 && dtype == i64 ? strided_sample(shape, dtype) : sample(shape, dtype);
  const Tensor cuts = flip(vector({2990, 700, 400, 271, 143, 80, 16, 4, 1, 1, 0}, i32), 0);
  check_against_reference(
      [&, axis = axis] { return Tensors{segment_sum(x, axis, cuts), segment_max(x + 1, axis, cuts) - 1}; });
}

TEST_CASE("a long segment is summed as accurately as a whole axis", "[device][segments]") {
  const std::int64_t length = device().type == DeviceType::cpu ? 1 << 20 : 1 << 15;
  for (const std::int64_t width : {1, 32}) {
    const Tensor terms = expand(clone(expand(vector({0.1}), {width})), {length, width});
    const Tensor sums = segment_sum(terms, 0, vector({3}, i64));
    CHECK(values(sums).back() == Approx(static_cast<double>(length - 3) * 0.1F).epsilon(1e-6));
  }
}

TEST_CASE("rows are picked where their segment is summed", "[device][segments]") {
  const Tensor table = sample({50, 40});
  const Tensor picks = sample_indices({300}, 50);
  const Tensor cuts = vector({7, 100, 101, 290}, i64);
  const auto bags = [&] { return segment_sum(embedding(table, picks) * 2, 0, cuts); };
  client().sync();
  CHECK(kernels(bags) == 1);
  check_against_reference([&] { return Tensors{bags()}; });
  CHECK_THROWS_WITH(segment_sum(embedding(table, where(counting({300}) == 295, 77, picks)), 0, cuts).read(),
                    Catch::Contains("index 77"));
}

TEST_CASE("each column of picked rows is folded alike, wherever it lies", "[device][segments]") {
  const DType dtype = GENERATE(i32, bf16, f32, f64);
  const std::int64_t width = GENERATE(64, 135, 300);
  CAPTURE(dtype, width);
  const Tensor picks = sample_indices({90}, 50);
  const Tensor cuts = vector({7, 7, 39}, i64);
  const Tensor table = sample({50, width}, dtype);
  check_against_reference([&] {
    return Tensors{segment_sum(embedding(table, picks), 0, cuts), max(embedding(table, picks), 0)};
  });
  const Tensor alike = clone(expand(cast(exp(sample({50, 1})), dtype), {50, width}));
  client().sync();
  const Tensor sums = segment_sum(embedding(alike, picks), 0, cuts);
  CHECK(all(sums == slice(sums, 1, 0, 1)).item<bool>());
}

TEST_CASE("a sum of picked rows walks its result in order", "[device][segments]") {
  const Tensor images = sample({5, 9, 64});
  const Tensor taps = sample_indices({2, 12}, 9);
  Tensor sums;
  const auto plans = explain(device(), [&] { sums = sum(index_select(images, 1, taps), 1); });
  CHECK(plans.back().kernels.back().parallel_extents == std::vector<std::int64_t>{5, 12, 64});
}

TEST_CASE("the cost of segments counts each term once", "[device][segments]") {
  const Tensor x = sample({100, 8});
  const Tensor cuts = vector({10, 20, 30}, i64);
  Tensor sums;
  const auto plans = explain(device(), [&] { sums = segment_sum(x, 0, cuts); });
  const auto& cost = plans.back().kernels.back().cost;
  CHECK(cost.output_bytes == 4 * 8 * 4);
  CHECK(std::ranges::max(cost.operand_bytes) >= 100 * 8 * 4);
  CHECK(std::ranges::max(cost.operand_bytes) < 2 * 100 * 8 * 4);
}

TEST_CASE("a fold of segments names what is wrong with its cuts", "[device][segments]") {
  const Tensor x = sample({5});
  CHECK_REJECTS(segment_sum(x, 0, x), "segment_sum: the cuts must be a vector of integers, but are f32[5]");
  CHECK_REJECTS(segment_max(x, 0, counting({1, 2}, i32)),
                "segment_max: the cuts must be a vector of integers, but are i32[1,2]");
  CHECK_REJECTS(segment_min(x, 1, vector({1}, i32)), "segment_min: axis 1 is out of range for f32[5]");
}

}  // namespace frit::test
