#include <frit/creation.h>
#include <frit/quantized.h>
#include <frit/reductions.h>
#include <frit/views.h>

#include "ops/linalg.h"
#include "ops/primitives.h"

// A row is handled as `[blocks, fields, bytes]`: a field is the whole byte, or one of its two halves. A scale
// then broadcasts over the last two axes and a byte over the middle one, so unpacking is plain elementwise
// code, and the innermost axis stays long and contiguous.

namespace frit {
namespace {

constexpr int row_axes = 3;

std::int64_t values_per_byte(QuantizationScheme scheme) { return 8 / scheme.bits; }

void require_valid(std::string_view name, QuantizationScheme scheme) {
  if (scheme.bits != 8 && scheme.bits != 4) fail("{}: there are 8 or 4 bits, not {}", name, scheme.bits);
  if (scheme.block_size < 0) fail("{}: the block size {} is negative", name, scheme.block_size);
}

/// `shape` with its last axis as `[blocks, fields, bytes]`.
Dims blocked_shape(std::string_view name, Dims shape, QuantizationScheme scheme) {
  if (shape.empty()) fail("{}: a quantized tensor needs at least one axis", name);
  const std::int64_t row = shape.back();
  const std::int64_t block = scheme.block_size == 0 ? row : scheme.block_size;
  if (block != 0 && row % block != 0) {
    fail("{}: the last axis of {} does not divide into blocks of {}", name, to_string(shape), block);
  }
  if (block % values_per_byte(scheme) != 0)
    fail("{}: 4-bit values pack in pairs, but a block has {}", name, block);
  shape[shape.size() - 1] = scheme.block_size == 0 ? 1 : row / block;
  shape.push_back(values_per_byte(scheme));
  shape.push_back(block / values_per_byte(scheme));
  return shape;
}

Tensor blocked_scales(const Tensor& scales) {
  return scales.rank() == 0 ? scales : unsqueeze(unsqueeze(scales, -1), -1);
}

/// The real values, in the blocked shape.
Tensor unpack(const QuantizedTensor& x, DType dtype) {
  Dims shape = blocked_shape("dequantize", x.shape(), x.scheme());
  shape[shape.size() - 2] = 1;
  Tensor integers = reshape(x.values(), shape);
  if (x.scheme().bits == 4) {
    // Each field moves its four bits to the top, and the shift back extends their sign.
    const Tensor to_top = 28 - (4 * ops::iota({2, 1}, DType::i32, x.device()));
    integers = (integers << to_top) >> 28;
  }
  const DType working = ops::working_dtype(dtype);
  return cast(integers, working) * *ops::Converted(blocked_scales(x.scales()), working);
}

void require_matrix(std::string_view name, const QuantizedTensor& weight) {
  if (weight.values().rank() != 2) {
    fail("{}: a quantized weight must be a matrix, not of shape {}", name, to_string(weight.shape()));
  }
}

}  // namespace

QuantizedTensor::QuantizedTensor(Tensor values, Tensor scales, QuantizationScheme scheme)
    : values_(std::move(values)), scales_(std::move(scales)), scheme_(scheme) {
  constexpr std::string_view name = "QuantizedTensor";
  require_valid(name, scheme);
  ops::require_defined(name, values_);
  ops::require_defined(name, scales_);
  if (values_.dtype() != DType::i8 || scales_.dtype() != DType::f32) {
    fail("{}: it takes i8 values and f32 scales, not {} and {}", name, to_string(values_),
         to_string(scales_));
  }
  if (values_.device() != scales_.device()) {
    fail("{}: the values are on {} and the scales on {}", name, to_string(values_.device()),
         to_string(scales_.device()));
  }
  Dims blocks = blocked_shape(name, shape(), scheme);
  blocks.erase(blocks.size() - 1);
  blocks.erase(blocks.size() - 1);
  ops::require_shape(name, "tensor of scales", scales_, scheme.block_size == 0 ? Dims() : blocks);
}

Dims QuantizedTensor::shape() const {
  Dims shape = values_.shape();
  if (!shape.empty()) shape[shape.size() - 1] *= values_per_byte(scheme_);
  return shape;
}

QuantizedTensor from_host(const QuantizedHostData& data, Device device) {
  return {from_host(data.values, device), from_host(data.scales, device), data.scheme};
}

QuantizedTensor quantize(const Tensor& x, QuantizationScheme scheme) {
  ops::require_defined("quantize", x);
  require_valid("quantize", scheme);
  const Tensor blocks = cast(reshape(x, blocked_shape("quantize", x.shape(), scheme)), DType::f32);
  const Axes shared = scheme.block_size == 0 ? Axes::all() : Axes({-2, -1});
  const int limit = (1 << (scheme.bits - 1)) - 1;
  Tensor scales = x.element_count() == 0 ? sum(blocks, shared) : max(abs(blocks), shared) / limit;
  // The cast makes 0 of the NaN from an all-zero block. The clamp is for a subnormal scale, which is inexact.
  Tensor integers = cast(clamp(round(blocks / blocked_scales(scales)), -limit, limit), DType::i8);
  if (scheme.bits == 4) integers = (slice(integers, -2, 0, 1) & 15) | (slice(integers, -2, 1, 2) << 4);
  return {flatten(integers, -row_axes), std::move(scales), scheme};
}

Tensor dequantize(const QuantizedTensor& x, DType dtype) {
  if (!is_float(dtype)) fail("dequantize: it needs a floating-point dtype, not {}", name_of(dtype));
  return flatten(ops::rounded(unpack(x, dtype), dtype), -row_axes);
}

Tensor matmul(const Tensor& x, const QuantizedTensor& weight) {
  require_matrix("matmul", weight);
  ops::require_multipliable("matmul", x, DType::i8, weight.shape());
  const PrecisionGuard precision(x.dtype());
  return ops::widened(x, [&](const Tensor& wide) {
    // [.., k, 1, 1, 1] by [k, blocks, fields, bytes].
    Dims shape = x.shape();
    for (int i = 0; i < row_axes; ++i) shape.push_back(1);
    return flatten(ops::contract(reshape(wide, shape), unpack(weight, wide.dtype()), 1U << (x.rank() - 1)),
                   -row_axes);
  });
}

Tensor linear(const Tensor& x, const QuantizedTensor& weight, const Tensor& bias) {
  ops::require_linear(x, DType::i8, weight.shape(), bias);
  const PrecisionGuard precision(x.dtype());
  return ops::widened(x, [&](const Tensor& wide) {
    // [.., 1, blocks, fields, bytes] by [outputs, blocks, fields, bytes].
    const Tensor rows =
        unsqueeze(reshape(wide, blocked_shape("linear", x.shape(), weight.scheme())), -row_axes - 1);
    Tensor product =
        ops::contract(rows, unpack(weight, wide.dtype()), ops::trailing_axes(rows.rank(), row_axes));
    return bias.defined() ? product + *ops::Converted(bias, wide.dtype()) : std::move(product);
  });
}

std::future<QuantizedHostData> GlobalFusionClient::read_tensor_quantized(const QuantizedTensor& tensor,
                                                                         Stream stream) const {
  // Both reads start now, at this point of the stream; the task only joins them.
  return std::async(
      std::launch::async,
      [values = read_tensor_int(tensor.values(), stream), scales = read_tensor_float(tensor.scales(), stream),
       scheme = tensor.scheme()]() mutable { return QuantizedHostData{values.get(), scales.get(), scheme}; });
}

}  // namespace frit
