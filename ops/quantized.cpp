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

bool is_scale_dtype(DType dtype) { return dtype == DType::f32 || is_half(dtype); }

/// Scales or zero points, so that they broadcast over their blocks.
Tensor blocked(const Tensor& x, DType dtype) {
  return cast(x.rank() == 0 ? x : unsqueeze(unsqueeze(x, -1), -1), dtype);
}

/// The real values, in the blocked shape.
Tensor unpack(const QuantizedTensor& x, DType dtype) {
  Dims shape = blocked_shape("dequantize", x.shape(), x.scheme());
  shape[shape.size() - 2] = 1;
  Tensor integers = reshape(x.values(), shape);
  if (x.scheme().bits == 4) {
    const Tensor low_bit = 4 * ops::iota({2, 1}, DType::i32, x.device());
    // A signed field moves its four bits to the top, and the shift back extends their sign.
    integers =
        integers.dtype() == DType::u8 ? (integers >> low_bit) & 15 : (integers << (28 - low_bit)) >> 28;
  }
  const DType working = ops::working_dtype(dtype);
  Tensor steps = cast(integers, working);
  if (x.zero_points().defined()) steps = steps - blocked(x.zero_points(), working);
  return steps * blocked(x.scales(), working);
}

/// A tensor in f32 and the blocked shape, on its way to being quantized.
struct Blocks {
  Blocks(std::string_view name, const Tensor& x, QuantizationScheme scheme, DType scale_dtype)
      : scheme(scheme) {
    ops::require_defined(name, x);
    require_valid(name, scheme);
    if (!is_scale_dtype(scale_dtype))
      fail("{}: scales are f32, f16 or bf16, not {}", name, name_of(scale_dtype));
    values = cast(reshape(x, blocked_shape(name, x.shape(), scheme)), DType::f32);
  }

  /// For each block, the largest of `magnitudes`.
  Tensor largest(const Tensor& magnitudes) const {
    const Axes shared = scheme.block_size == 0 ? Axes::all() : Axes({-2, -1});
    return values.element_count() == 0 ? sum(magnitudes, shared) : max(magnitudes, shared);
  }

  /// The cast makes 0 of the NaN from an all-zero block. The clamp is for a scale that was rounded down.
  Tensor pack(const Tensor& steps, int lowest, int highest) const {
    Tensor integers = cast(clamp(steps, lowest, highest), lowest < 0 ? DType::i8 : DType::u8);
    if (scheme.bits == 4) integers = (slice(integers, -2, 0, 1) & 15) | (slice(integers, -2, 1, 2) << 4);
    return flatten(integers, -row_axes);
  }

  QuantizationScheme scheme;
  Tensor values;
};

void require_matrix(std::string_view name, const QuantizedTensor& weight) {
  if (weight.values().rank() != 2) {
    fail("{}: a quantized weight must be a matrix, not of shape {}", name, to_string(weight.shape()));
  }
}

}  // namespace

QuantizedTensor::QuantizedTensor(Tensor values, Tensor scales, QuantizationScheme scheme, Tensor zero_points)
    : values_(std::move(values)),
      scales_(std::move(scales)),
      zero_points_(std::move(zero_points)),
      scheme_(scheme) {
  constexpr std::string_view name = "QuantizedTensor";
  require_valid(name, scheme);
  ops::require_defined(name, values_);
  ops::require_defined(name, scales_);
  const bool is_unsigned = values_.dtype() == DType::u8;
  if ((!is_unsigned && values_.dtype() != DType::i8) || !is_scale_dtype(scales_.dtype())) {
    fail("{}: it takes i8 or u8 values and f32, f16 or bf16 scales, not {} and {}", name, to_string(values_),
         to_string(scales_));
  }
  if (is_unsigned && !zero_points_.defined()) fail("{}: unsigned values need zero points", name);
  for (const auto& [role, part] : {std::pair{"scales", &scales_}, {"zero points", &zero_points_}}) {
    if (!part->defined() || part->device() == device()) continue;
    fail("{}: the values are on {} and the {} on {}", name, to_string(device()), role,
         to_string(part->device()));
  }
  Dims blocks = blocked_shape(name, shape(), scheme);
  blocks.erase(blocks.size() - 1);
  blocks.erase(blocks.size() - 1);
  ops::require_shape(name, "tensor of scales", scales_, scheme.block_size == 0 ? Dims() : blocks);
  if (zero_points_.rank() > 0)
    ops::require_shape(name, "tensor of zero points", zero_points_, scales_.shape());
}

Dims QuantizedTensor::shape() const {
  Dims shape = values_.shape();
  if (!shape.empty()) shape[shape.size() - 1] *= values_per_byte(scheme_);
  return shape;
}

QuantizedTensor from_host(const QuantizedHostData& data, Device device) {
  return {from_host(data.values, device), from_host(data.scales, device), data.scheme,
          data.zero_points ? from_host(*data.zero_points, device) : Tensor()};
}

QuantizedTensor quantize(const Tensor& x, QuantizationScheme scheme, DType scale_dtype) {
  const Blocks blocks("quantize", x, scheme, scale_dtype);
  const int limit = (1 << (scheme.bits - 1)) - 1;
  const Tensor scales = cast(blocks.largest(abs(blocks.values)) / limit, scale_dtype);
  return {blocks.pack(round(blocks.values / blocked(scales, DType::f32)), -limit, limit), scales, scheme};
}

QuantizedTensor quantize_asymmetric(const Tensor& x, QuantizationScheme scheme, DType scale_dtype) {
  const Blocks blocks("quantize_asymmetric", x, scheme, scale_dtype);
  const int limit = (1 << scheme.bits) - 1;
  const Tensor below = maximum(blocks.largest(-blocks.values), 0);
  const Tensor above = maximum(blocks.largest(blocks.values), 0);
  // Divided first, since the range itself may overflow.
  const Tensor scales = cast((below / limit) + (above / limit), scale_dtype);
  const Tensor zero_points = cast(minimum(round(below / cast(scales, DType::f32)), limit), DType::u8);
  const Tensor steps = round(blocks.values / blocked(scales, DType::f32)) + blocked(zero_points, DType::f32);
  return {blocks.pack(steps, 0, limit), scales, scheme, zero_points};
}

Tensor dequantize(const QuantizedTensor& x, DType dtype) {
  if (!is_float(dtype)) fail("dequantize: it needs a floating-point dtype, not {}", name_of(dtype));
  return flatten(ops::rounded(unpack(x, dtype), dtype), -row_axes);
}

Tensor matmul(const Tensor& x, const QuantizedTensor& weight) {
  require_matrix("matmul", weight);
  ops::require_multipliable("matmul", x, weight.values().dtype(), weight.shape());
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
  ops::require_linear(x, weight.values().dtype(), weight.shape(), bias);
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
  // The reads start now, at this point of the stream; the task only joins them.
  std::vector<std::future<HostData>> parts;
  for (const Tensor& part : {tensor.values(), tensor.scales(), tensor.zero_points()}) {
    if (part.defined()) parts.push_back(start_read(part, stream));
  }
  return std::async(std::launch::async, [parts = std::move(parts), scheme = tensor.scheme()]() mutable {
    return QuantizedHostData{parts[0].get(), parts[1].get(), scheme,
                             parts.size() > 2 ? std::optional(parts[2].get()) : std::nullopt};
  });
}

}  // namespace frit
