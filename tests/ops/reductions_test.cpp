#include <numeric>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using enum DType;

TEST_CASE("reductions take one axis, several, none or all", "[device][ops]") {
  const Tensor x = tensor({1, 5, 3, 4, 2, 6}, {2, 3});
  CHECK(text(sum(x)) == "f32[] 21");
  CHECK(text(sum(x, 0)) == "f32[3] 5 7 9");
  CHECK(text(sum(x, {1, -2}, true)) == "f32[1,1] 21");
  CHECK(text(sum(x, {})) == text(x));
  CHECK(text(stack({prod(x, -1), mean(x, -1), min(x, -1), max(x, -1)})) == "f32[4,2] 15 48 3 4 1 2 5 6");
  CHECK(text(stack({variance(x, 0), variance(x, 0, false, 1)})) == "f32[2,3] 2.25 2.25 2.25 4.5 4.5 4.5");
  CHECK(text(stack({any(x > 5, 1), all(x - 1, 1)})) == "bool[2,2] 0 1 0 1");
}

TEST_CASE("sums accumulate in a wide dtype", "[device][ops]") {
  CHECK(text(sum(vector({200, 200}, u8))) == "i64[] 400");
  CHECK(text(sum(vector({1, 0, 1}, boolean))) == "i64[] 2");
  CHECK(text(prod(vector({3, 5}, u64))) == "u64[] 15");
  CHECK(text(mean(vector({1, 2}, i32))) == "f32[] 1.5");
  CHECK(text(sum(ones({1024}, bf16, device()))) == "bf16[] 1024");
  CHECK(text(mean(vector({60000, 60000}, f16))) == "f16[] 60000");
  CHECK(text(variance(vector({1e6 + 1, 1e6 + 3}))) == "f32[] 1");
}

TEST_CASE("an empty axis reduces to the identity", "[device][ops]") {
  const Tensor x = sample({2, 0});
  CHECK(text(stack({sum(x, 1), prod(x, 1), mean(x, 1)})) == "f32[3,2] 0 0 1 1 nan nan");
  CHECK(text(stack({any(x, 1), all(x, 1)})) == "bool[2,2] 0 0 1 1");
  CHECK(text(argmax(x, 0)) == "i64[0]");
  CHECK(text(cumsum(x, 1)) == "f32[2,0]");
  CHECK_REJECTS(max(x, 1), "max: cannot reduce an empty axis of f32[2,0]");
  CHECK_REJECTS(argmin(x), "argmin: cannot reduce an empty axis of f32[2,0]");
  CHECK_REJECTS(sum(x, {1, -1}), "sum: [1,-1] names axis 1 twice");
  CHECK_REJECTS(mean(x, 2), "mean: axis 2 is out of range for f32[2,0]");
}

TEST_CASE("argmin and argmax give the first extreme or NaN, in one kernel", "[device][ops]") {
  const Tensor x = tensor({2, 7, 7, 2, 1, not_a_number, 9, not_a_number}, {2, 4});
  CHECK(text(stack({argmin(x, 1), argmax(x, 1)})) == "i64[2,2] 0 1 1 1");
  CHECK(text(argmax(x, 0, true)) == "i64[1,4] 0 1 1 1");
  CHECK(text(argmax(transpose(x))) == "i64[] 3");
  CHECK(text(argmin(-counting({2, 3, 2}, i8), {0, 2})) == "i64[3] 3 3 3");
  CHECK(text(argmax(vector({0, 1, 1}, boolean))) == "i64[] 1");
  CHECK(kernels([&] { return argmax(x + 1, 1); }) == 1);
  CHECK(kernels([&] { return variance(x + 1, 1); }) == 1);
}

TEST_CASE("scans are inclusive", "[device][ops]") {
  const Tensor x = vector({3, 1, 4, not_a_number, 2});
  CHECK(text(stack({cumsum(x, 0), cumprod(x, 0), cummin(x, 0), cummax(x, -1)})) ==
        "f32[4,5] 3 4 8 nan nan 3 3 12 nan nan 3 1 1 nan nan 3 3 4 nan nan");
  CHECK(text(cumsum(tensor({1, 1, 0, 1}, {2, 2}, boolean), 0)) == "i64[2,2] 1 1 1 2");
}

TEST_CASE("a long scan gives the same in blocks", "[device][ops]") {
  // A tail of one element, a tail of a whole block, and blocks of blocks.
  for (const std::int64_t length : {(16 * 1008) + 1, 17 * 1008, 17 * 1008 * 1008}) {
    if (length > 100'000 && !full()) continue;
    const Tensor x = sample({length, 2}, i64);
    const auto input = x.to_vector<std::int64_t>();
    std::vector<std::int64_t> sums = input;
    for (std::size_t i = 2; i < sums.size(); ++i) sums[i] += sums[i - 2];
    std::vector<std::int64_t> peaks = sums;
    for (std::size_t i = 2; i < peaks.size(); ++i) peaks[i] = std::max(peaks[i], peaks[i - 2]);
    CHECK((cumsum(x, 0).to_vector<std::int64_t>() == sums));
    CHECK((cummax(cumsum(x, 0), 0).to_vector<std::int64_t>() == peaks));
  }
}

/// The primitives, and not the functions over them, so that narrow integers stay narrow.
Tensor primitive(OpCode code, std::uint32_t axes, const Operand& first, const Operand& second = {}) {
  return client().register_op(Stream::current(), {.code = code, .inputs = {first, second}, .axes = axes});
}

using Sampler = Tensor (*)(const Dims&, DType, int);

/// Runs `check` on dtypes, layouts and variants. A sample still has each dtype, layout and variant.
void for_matrix(int variants, const std::function<void(DType, Sampler, int)>& check) {
  for (std::size_t row = 0; row < all_dtypes.size(); ++row) {
    for (int column = 0; column < 2 * variants; ++column) {
      if (!is_sampled(row + column, 2 * variants)) continue;
      const bool is_strided = column % 2 == 1;
      CAPTURE(name_of(all_dtypes[row]), is_strided, column / 2);
      check(all_dtypes[row], is_strided ? strided_sample : sample, column / 2);
    }
  }
}

TEST_CASE("reductions match the reference on every dtype", "[device][ops]") {
  const std::vector<std::uint32_t> masks = {0b100, 0b001, 0b101, 0b111};
  for_matrix(4, [&](DType dtype, Sampler sampler, int variant) {
    const Tensor x = sampler({3, 5, 37}, dtype, 0);
    check_against_reference([&] {
      return std::vector{primitive(OpCode::reduce_min, masks[variant], x),
                         primitive(OpCode::reduce_max, masks[variant], x)};
    });
    if (dtype == boolean) return;
    check_against_reference(
        [&] {
          // Factors that are odd or near 1 keep a long product away from zero.
          const Tensor factors = is_float(dtype) ? (x * 0.0625) + 1 : x | 1;
          return std::vector{primitive(OpCode::reduce_sum, masks[variant], x),
                             primitive(OpCode::reduce_product, masks[variant], factors)};
        },
        2 * tolerance_for(dtype));
  });
}

TEST_CASE("scans match the reference on every dtype", "[device][ops]") {
  for_matrix(2, [&](DType dtype, Sampler sampler, int axis) {
    const Tensor x = sampler({11, 19}, dtype, 0);
    check_against_reference(
        [&] {
          std::vector results{cummin(x, axis), cummax(x, axis)};
          if (dtype == boolean) return results;
          results.push_back(primitive(OpCode::scan_sum, 1U << axis, x));
          results.push_back(primitive(OpCode::scan_product, 1U << axis, x));
          return results;
        },
        tolerance_for(dtype));
  });
}

TEST_CASE("contractions match the reference on every dtype", "[device][ops]") {
  const std::vector<std::pair<Dims, Dims>> shapes = {
      {{2, 13, 21}, {21, 19}}, {{13, 21}, {21}}, {{21}, {21, 19}}};
  for_matrix(3, [&](DType dtype, Sampler sampler, int variant) {
    if (dtype == boolean) return;
    const Tensor a = sampler(shapes[variant].first, dtype, 0);
    const Tensor b = sampler(shapes[variant].second, dtype, 1);
    check_against_reference([&] { return std::vector{matmul(a, b)}; }, tolerance_for(dtype));
  });
}

TEST_CASE("gather and scatter match the reference on every dtype", "[device][ops]") {
  for_matrix(2, [&](DType dtype, Sampler sampler, int axis) {
    Dims shape = {7, 19};
    const Tensor index =
        sample_indices(axis == 0 ? Dims{11, 19} : Dims{7, 11}, shape[axis], is_integer(dtype) ? dtype : i64);
    const Tensor updates = sampler(index.shape(), dtype, 1);
    check_against_reference([&] {
      std::vector results{gather(sampler(shape, dtype, 0), axis, index), sampler(shape, dtype, 2),
                          sampler(shape, dtype, 3)};
      scatter(results[1], axis, index, updates);
      if (dtype != boolean) scatter_add(results[2], axis, index, updates);
      return results;
    });
  });
}

}  // namespace
}  // namespace frit::test
