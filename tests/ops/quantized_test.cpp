#include <algorithm>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using enum DType;

const std::vector<QuantizationScheme> schemes = {{8, 0}, {8, 32}, {4, 0}, {4, 32}};

TEST_CASE("quantized values have their documented layout", "[device][ops]") {
  const Tensor x = vector({7, -1, 2.5, -7, 0, 0, 0, 0, 1, 14, -3, 4});
  const QuantizedTensor packed = quantize(x, {.bits = 4, .block_size = 4});
  CHECK(text(bit_cast(packed.values(), u8)) == "u8[6] 39 159 0 0 224 39");  // 27 9f 00 00 e0 27
  CHECK(text(packed.scales()) == "f32[3] 1 0 2");
  CHECK(text(dequantize(packed, f16)) == "f16[12] 7 -1 2 -7 0 0 0 0 0 14 -4 4");

  const QuantizedTensor bytes = quantize(tensor({254, -3, 1, -254}, {2, 2}));
  CHECK(text(bytes.values()) == "i8[2,2] 127 -2 0 -127");
  CHECK(text(bytes.scales()) == "f32[] 2");
  CHECK(text(dequantize(quantize(vector({1, infinity, 127, 1}), {.block_size = 2}))) ==
        "f32[4] nan nan 127 1");
  CHECK(text(dequantize(quantize(sample({2, 0})))) == "f32[2,0]");
}

TEST_CASE("unsigned values have zero points, and scales may be halves", "[device][ops]") {
  const Tensor nibbles = vector({0xf0, 0x87, 0x21, 0x43}, u8);
  const Tensor scales = vector({0.5, 2}, f16);
  CHECK(text(dequantize({nibbles, scales, {4, 4}, tensor({8}, {}, u8)})) ==
        "f32[8] -4 -0.5 3.5 0 -14 -10 -12 -8");
  CHECK(text(dequantize({nibbles, scales, {8, 2}, vector({200, 0.5}, bf16)})) == "f32[4] 20 -32.5 65 133");
  CHECK(text(quantize(vector({254, -3}), {}, bf16).scales()) == "bf16[] 2");

  const QuantizedTensor packed =
      quantize_asymmetric(vector({-6, 24, 0, 3, 5, 15, 10, 1, 0, 0, 0, 0}), {4, 4}, f16);
  CHECK(text(packed.zero_points()) == "u8[3] 3 0 0");
  CHECK(text(packed.scales()) == "f16[3] 2 1 0");
  const QuantizedTensor restored = from_host(client().read_tensor_quantized(packed).get(), device());
  CHECK(values(dequantize(to_device(restored, Device::cpu()))) ==
        Values{-6, 24, 0, 4, 5, 15, 10, 1, 0, 0, 0, 0});
}

TEST_CASE("a product takes zero points into its kernel", "[device][ops]") {
  const Tensor original = abs(sample({9, 96})) - 0.25;
  const Tensor x = sample({3, 96}, f32, 1);
  for (const int bits : {4, 8}) {
    const QuantizedTensor weight = quantize_asymmetric(original, {bits, 32}, f16);
    const Tensor plain = dequantize(weight);
    CHECK(values(max(abs(plain - original)))[0] < 1.01 / ((1 << bits) - 1));
    Tensor product;
    CHECK(kernels([&] { return product = linear(x, weight); }) == 1);
    CHECK(relative_error(product.read(), linear(x, plain).read()) < tolerance_for(f32));
  }
}

TEST_CASE("quantizing moves each value by at most half a step", "[device][ops]") {
  const Tensor x = strided_sample({3, 96});
  const Values original = values(x);
  for (const QuantizationScheme scheme : schemes) {
    CAPTURE(scheme.bits, scheme.block_size);
    const QuantizedTensor packed = quantize(x, scheme);
    CHECK(packed.shape() == x.shape());
    const Values restored = values(dequantize(packed));
    const std::int64_t block = scheme.block_size == 0 ? x.element_count() : scheme.block_size;
    double worst = 0;
    for (std::int64_t i = 0; i < x.element_count(); ++i) {
      const auto members = std::span(original).subspan(i / block * block, block);
      const double peak = std::max(-std::ranges::min(members), std::ranges::max(members));
      worst = std::max(worst, std::abs(restored[i] - original[i]) / (peak / (scheme.bits == 8 ? 127 : 7)));
    }
    CHECK(worst < 0.5001);
  }
}

TEST_CASE("a product unpacks its quantized weight in the same kernel", "[device][ops]") {
  const Tensor bias = sample({9}, f32, 3);
  for (std::size_t row = 0; row < schemes.size(); ++row) {
    CAPTURE(schemes[row].bits, schemes[row].block_size);
    const QuantizedTensor weight = quantize(sample({9, 96}), schemes[row]);
    const Tensor plain = dequantize(weight);
    CHECK(kernels([&] { return relu(dequantize(weight)) + 1; }) == 1);
    for (const std::int64_t rows : {1, 10}) {
      if (!is_sampled(row + rows, 2)) continue;
      const Tensor x = sample({rows, 96}, f32, 1);
      const Tensor y = sample({rows, 9}, f32, 2);
      Tensor product;
      CHECK(kernels([&] { return product = linear(x, weight, bias); }) == 1);
      CHECK(relative_error(product.read(), linear(x, plain, bias).read()) < tolerance_for(f32));
      CHECK(kernels([&] { return product = matmul(y, weight); }) == 1);
      CHECK(relative_error(product.read(), matmul(y, plain).read()) < tolerance_for(f32));
    }
  }
  CHECK(text(linear(vector({1, 2}, bf16), quantize(tensor({127, -3}, {1, 2})))) == "bf16[1] 121");
}

TEST_CASE("a quantized tensor goes to the host and back", "[device][ops]") {
  const QuantizedTensor packed = quantize(sample({2, 64}), {.bits = 4, .block_size = 32});
  const Values expected = values(dequantize(packed));
  std::future<QuantizedHostData> reading = client().read_tensor_quantized(packed);
  assign(packed.scales(), 0);
  REQUIRE(reading.wait_for(std::chrono::minutes(5)) == std::future_status::ready);
  const QuantizedHostData data = reading.get();
  CHECK(data.scheme == packed.scheme());
  CHECK(values(dequantize(from_host(data, device()))) == expected);
}

TEST_CASE("quantized ops name the rule that a call breaks", "[device][ops]") {
  const Tensor x = sample({2, 6});
  CHECK_REJECTS(quantize(x, {.bits = 3}), "quantize: there are 8 or 4 bits, not 3");
  CHECK_REJECTS(quantize(x, {8, -1}), "quantize: the block size -1 is negative");
  CHECK_REJECTS(quantize(x, {8, 4}), "quantize: the last axis of [2,6] does not divide into blocks of 4");
  CHECK_REJECTS(quantize(x, {4, 3}), "quantize: 4-bit values pack in pairs, but a block has 3");
  CHECK_REJECTS(quantize(sample({})), "quantize: a quantized tensor needs at least one axis");
  CHECK_REJECTS(
      QuantizedTensor(x, x, {}),
      "QuantizedTensor: it takes i8 or u8 values and f32, f16 or bf16 scales, not f32[2,6] and f32[2,6]");
  CHECK_REJECTS(QuantizedTensor(sample({2, 6}, i8), x, {4, 4}),
                "QuantizedTensor: the tensor of scales is f32[2,6], but must have shape [2,3]");
  CHECK_REJECTS(QuantizedTensor(sample({2, 6}, u8), sample({}), {}),
                "QuantizedTensor: unsigned values need zero points");
  CHECK_REJECTS(QuantizedTensor(sample({2, 6}, u8), sample({2, 2}), {8, 3}, x),
                "QuantizedTensor: the tensor of zero points is f32[2,6], but must have shape [2,2]");
  CHECK_REJECTS(quantize(x, {}, f64), "quantize: scales are f32, f16 or bf16, not f64");
  const QuantizedTensor weight(sample({2, 6}, i8), sample({}), {});
  CHECK_REJECTS(dequantize(weight, i32), "dequantize: it needs a floating-point dtype, not i32");
  CHECK_REJECTS(matmul(x, weight), "matmul: cannot multiply f32[2,6] by i8[2,6]: inner sizes 6 and 2 differ");
  CHECK_REJECTS(matmul(x, QuantizedTensor(sample({6}, i8), sample({}), {})),
                "matmul: a quantized weight must be a matrix, not of shape [6]");
}

}  // namespace
}  // namespace frit::test
