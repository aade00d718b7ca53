// Tensors that are assembled from pieces, and launches that are assembled from parts.

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Checks the values, and returns the number of launches.
std::int64_t checked_launches(const std::function<Tensors()>& program, double tolerance = 0) {
  check_against_reference(program, tolerance);
  return count(program).kernels_launched;
}

}  // namespace

/// A launch of HIP has room for the parameters of fewer parts.
bool has_few_parameters() { return device().type == DeviceType::rocm; }

TEST_CASE("a rotary embedding is one launch", "[device][fusion][assembly]") {
  for (const DType dtype : {DType::f32, DType::bf16, DType::i8}) {
    for (const std::int64_t half : {3, 32}) {
      const Tensor x = transpose(sample({2, 7, 3, 2 * half}, dtype), 1, 2);
      const Tensor cosines = sample({7, 2 * half}, dtype, 1);
      const Tensor sines = sample({7, 2 * half}, dtype, 2);
      CHECK(checked_launches([&] {
              const Tensor turned = concatenate({-slice(x, 3, half), slice(x, 3, 0, half)}, 3);
              return Tensors{x * cosines + turned * sines};
            }) == 1);
      CHECK(checked_launches([&] {
              const Tensor turned = stack({-slice(x, 3, 1, to_end, 2), slice(x, 3, 0, to_end, 2)}, 4);
              return Tensors{x * cosines + flatten(turned, 3) * sines};
            }) == 1);
    }
  }
}

TEST_CASE("padding is no launch of its own", "[device][fusion][assembly]") {
  const Tensor x = sample({3, 9, 37});
  CHECK(checked_launches([&] {
          const Tensor padded = pad(x, {1, 1}, {1, 1}, 5);
          const auto at = [&](int down, int right) {
            return slice(slice(padded, 1, down, down + 9), 2, right, right + 37);
          };
          return Tensors{at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - 4 * at(1, 1)};
        }) == 1);
  CHECK(checked_launches([&] { return Tensors{pad(x * 2, {2, -3}, {0, 4}, -1)}; }) == 1);
  CHECK(checked_launches([&] { return Tensors{max(pad(x, {2}, {2}, 1), 2)}; }) == 1);
  const Tensor filter = sample({5, 3, 3, 3});
  CHECK(checked_launches([&] { return Tensors{convolution(unsqueeze(x, 0), filter, {}, {.padding = {1}})}; },
                         1e-5) == 1);
  CHECK(checked_launches([&] {
          return Tensors{pad(expand(select(x, 2, 0), {40, 3, 9}), {1, 0, 9}, {0, 0, 20}) + 1};
        }) == 1);
}

TEST_CASE("a piece is read before its source is written", "[device][fusion][assembly]") {
  check_against_reference([] {
    const Tensor x = sample({5, 8});
    const Tensor doubled = x * 2;
    x += 1;
    const Tensor joined = concatenate({doubled, x}, 1);
    assign(slice(x, 1, 2), 0);
    return Tensors{sum(joined, 0), joined * 3, x};
  });
}

TEST_CASE("one update of many small tensors takes few launches", "[device][fusion][assembly]") {
  const auto update = [] {
    Tensors weights;
    Tensors gradients;
    for (int i = 0; i < 60; ++i) {
      const Dims shape = i % 2 == 0 ? Dims{1 + (i * 37)} : Dims{i + 2, 9};
      weights.push_back(sample(shape, DType::f32, i));
      gradients.push_back(sample(shape, DType::f32, i + 1));
    }
    for (int i = 0; i < 60; ++i) weights[i] -= gradients[i] * (0.5 * i);
    return weights;
  };
  CHECK(checked_launches(update) == (has_few_parameters() ? 4 : 1));
}

TEST_CASE("reductions, scans and gathers share launches too", "[device][fusion][assembly]") {
  const std::vector<std::function<Tensor(const Tensor&)>> ops = {
      [](const Tensor& x) { return softmax(x); },
      [](const Tensor& x) { return sum(square(x), 0); },
      [](const Tensor& x) { return cumsum(x, 0); },
      [](const Tensor& x) { return index_select(x, 0, sample_indices({5}, 2)); },
  };
  for (const auto& op : ops) {
    for (const std::int64_t least : {40, 130, 1100}) {
      const auto program = [&] {
        Tensors results;
        for (int i = 0; i < 5; ++i) {
          results.push_back(op(sample({2 + i, least + (i * least / 2)}, DType::f32, i)));
        }
        return results;
      };
      CHECK(checked_launches(program, 1e-5) == 1);
    }
  }
}

TEST_CASE("a stack of many tensors shares its launches", "[device][fusion][assembly]") {
  Tensors layers;
  for (int i = 0; i < 100; ++i) layers.push_back(sample({3, 5}, DType::f32, i));
  const std::array launches = has_few_parameters() ? std::array{4, 7, 4} : std::array{2, 2, 2};
  for (int axis = 0; axis < 3; ++axis)
    CHECK(checked_launches([&] { return Tensors{stack(layers, axis)}; }) == launches[axis]);
}

TEST_CASE("a bad index fails its own part alone", "[device][fusion][assembly]") {
  const Tensor good_index = vector({1, 0}, DType::i64);
  const Tensor bad_index = vector({1, 7}, DType::i64);
  const Tensor good = index_select(vector({1, 2, 3}), 0, good_index);
  const Tensor bad = index_select(vector({4, 5, 6}), 0, bad_index);
  CHECK(values(good) == Values{2, 1});
  CHECK_THROWS_WITH(bad.read(), Catch::Contains("index 7 is out of range"));
}

}  // namespace frit::test
