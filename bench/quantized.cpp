#include "bench/quantized.h"

#include <frit/linalg.h>
#include <frit/quantized.h>

namespace frit::bench {

std::vector<MatrixVectorProduct> matrix_vector_products(Device device, bool small) {
  const Dims shape = small ? Dims{13, 384} : Dims{4096, 4096};
  const Tensors inputs = normal_inputs({{shape.back()}, shape}, device);
  const Tensor& x = inputs[0];
  const Tensor& matrix = inputs[1];

  const auto exact_with = [&](const Tensor& weights) {
    const Workload product = {
        .run = [](const Tensors& wide) -> Tensors { return {linear(wide[0], wide[1])}; }};
    return exact_outputs(product, {x, weights}, exact_mode(small));
  };
  const auto quantized = [&](std::string_view name, QuantizationScheme scheme) -> MatrixVectorProduct {
    const QuantizedTensor weights = quantize(matrix, scheme);
    return {name, [=] { return Tensors{linear(x, weights)}; }, exact_with(dequantize(weights))};
  };
  return {{"f32", [=] { return Tensors{linear(x, matrix)}; }, exact_with(matrix)},
          quantized("int8", {.bits = 8, .block_size = shape.back()}),
          quantized("int4", {.bits = 4, .block_size = 128})};
}

}  // namespace frit::bench
