// Products of bf16 and of bytes, whose terms a processor's dot instructions take in groups along the depth.

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using DTypes = std::pair<DType, DType>;

DTypes each_pair() {
  return GENERATE(DTypes{DType::bf16, DType::bf16}, DTypes{DType::i8, DType::i8},
                  DTypes{DType::u8, DType::i8});
}

/// Integers, so that sums are exact in any order. Bytes have their whole range.
Tensor terms(const Dims& shape, DType dtype, int seed) {
  const bool is_bf16 = dtype == DType::bf16;
  Values all = values(sample(shape, DType::i32, seed));
  for (double& term : all) {
    term = is_bf16 ? std::fmod(term, 9)
                   : std::clamp(std::round(term * 1.1), -128., 127.) + (dtype == DType::u8 ? 128 : 0);
  }
  return tensor(all, shape, dtype);
}

Tensor product(const Tensor& a, const Tensor& b) {
  if (a.dtype() == DType::bf16) return unrounded_matmul(a, b);
  return matmul(cast(a, DType::i32), cast(b, DType::i32));
}

Tensor wide(const Tensor& x) { return tensor(values(x), x.shape(), DType::f64); }

/// The later runs have a packed weight, where there can be one.
void check_product(const Tensor& a, const Tensor& b) {
  const Values expected = values(matmul(wide(a), wide(b)));
  for (int run = 0; run < 4; ++run) CHECK(values(product(a, b)) == expected);
}

}  // namespace

TEST_CASE("narrow products are exact at any depth, and however their inputs lie",
          "[device][fusion][narrow]") {
  const auto [left, right] = each_pair();
  const std::int64_t depth = GENERATE(2, 7, 64, 133);
  CAPTURE(left, depth);
  for (const Tensor& a : {terms({13, depth}, left, 0), transpose(terms({depth, 13}, left, 0))}) {
    check_product(a, terms({depth, 70}, right, 1));
    check_product(a, transpose(terms({70, depth}, right, 1)));
  }
  check_product(slice(terms({13, depth + 4}, left, 0), 1, 1, depth + 1),
                flip(slice(terms({depth, 40}, right, 1), 1, 0, to_end, 2), 0));
  check_product(terms({2, 5, depth}, left, 0), terms({2, depth, 19}, right, 1));
}

TEST_CASE("narrow products carry sums through a long depth", "[fusion][narrow]") {
  const auto [left, right] = each_pair();
  const std::int64_t depth = GENERATE(1025, 4400);
  const std::int64_t rows = GENERATE(3, 200);
  CAPTURE(left, depth, rows);
  check_product(terms({rows, depth}, left, 0), transpose(terms({67, depth}, right, 1)));
  check_product(transpose(terms({depth, rows}, left, 0)), terms({depth, 67}, right, 1));
}

TEST_CASE("what lies beside a row of bf16 does not fill its last group", "[device][fusion][narrow]") {
  const Tensor a = frit::full({8, 6}, not_a_number, DType::bf16, device());
  const Tensor b = frit::full({20, 6}, infinity, DType::bf16, device());
  for (const Tensor& each : {a, b}) assign(slice(each, 1, 0, 5), 2);
  client().sync();
  for (int run = 0; run < 4; ++run) {
    CHECK(values(product(slice(a, 1, 0, 5), transpose(slice(b, 1, 0, 5)))) == Values(8 * 20, 20));
  }
}

TEST_CASE("convolutions of bf16 with odd and even channels", "[fusion][narrow]") {
  const std::int64_t channels = GENERATE(3, 32, 67, 200);
  CAPTURE(channels);
  const Tensor x = terms({2, channels, 7, 6}, DType::bf16, 0);
  const Tensor weight = terms({35, channels, 3, 3}, DType::bf16, 1);
  const Tensor gradient = terms({2, 35, 7, 6}, DType::bf16, 2);
  const ConvolutionOptions options = {.padding = {1}};
  const auto all_three = [&](const auto& in, const auto& out) {
    return std::vector{
        values(out(convolution(in(x), in(weight), {}, options))),
        values(out(convolution_backward_input(in(gradient), in(weight), x.shape(), options))),
        values(out(convolution_backward_weight(in(gradient), in(x), weight.shape(), options)))};
  };
  const auto expected = all_three(wide, [](const Tensor& y) { return cast(y, DType::bf16); });
  for (int run = 0; run < 4; ++run) CHECK(all_three(std::identity(), std::identity()) == expected);
}

}  // namespace frit::test
