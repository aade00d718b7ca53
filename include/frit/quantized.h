#pragma once

#include <cstdint>
#include <optional>

#include <frit/host_data.h>
#include <frit/tensor.h>

namespace frit {

/// An element is a small integer, less a zero point if there is one, times a scale.
struct QuantizationScheme {
  int bits = 8;  ///< 8 or 4.
  /// How many neighbours along the last axis share a scale; it must divide that axis. With 0, the whole
  /// tensor shares one, and for packing a block is a row.
  std::int64_t block_size = 0;

  friend bool operator==(const QuantizationScheme&, const QuantizationScheme&) = default;
};

/// Integers and their scales. Like a `Tensor`, it is a cheap reference to its storage.
class FRIT_API QuantizedTensor {
 public:
  /// `values` is i8, or u8 for unsigned integers. With 4 bits its last axis is halved: byte `j` of a block of
  /// `n` holds element `j` in its low four bits and element `j + n / 2` in its high four, in two's complement
  /// if they are signed. `scales` is f32, f16 or bf16, with an element for each block along the last axis, or
  /// of rank 0 if the tensor has one scale.
  ///
  /// `zero_points` are integers or floats, in the shape of the scales, or of rank 0 if all blocks have the
  /// same. Unsigned values need them, since formats differ on what is meant without.
  QuantizedTensor(Tensor values, Tensor scales, QuantizationScheme scheme, Tensor zero_points = {});

  const Tensor& values() const { return values_; }
  const Tensor& scales() const { return scales_; }
  /// Undefined if it has none.
  const Tensor& zero_points() const { return zero_points_; }
  QuantizationScheme scheme() const { return scheme_; }
  Device device() const { return values_.device(); }

  /// The shape of the tensor that it stands for.
  Dims shape() const;

 private:
  Tensor values_;
  Tensor scales_;
  Tensor zero_points_;
  QuantizationScheme scheme_;
};

/// The parts of a `QuantizedTensor` on the host.
struct QuantizedHostData {
  HostData values;
  HostData scales;
  QuantizationScheme scheme;
  std::optional<HostData> zero_points = std::nullopt;
};

FRIT_API QuantizedTensor from_host(const QuantizedHostData& data, Device device = default_device());

/// Scales the largest magnitude of each block to 127 or 7, and rounds to nearest even. A block with a NaN or
/// an infinity dequantizes to NaN.
FRIT_API QuantizedTensor quantize(const Tensor& x, QuantizationScheme scheme = {},
                                  DType scale_dtype = DType::f32);

/// The same to unsigned values with u8 zero points: each block's range, widened to include 0, is spread over
/// 0 to 255 or 15.
FRIT_API QuantizedTensor quantize_asymmetric(const Tensor& x, QuantizationScheme scheme = {},
                                             DType scale_dtype = DType::f32);

FRIT_API Tensor dequantize(const QuantizedTensor& x, DType dtype = DType::f32);

/// These take a quantized matrix, and unpack it inside the product. The result has the dtype of `x`.
FRIT_API Tensor matmul(const Tensor& x, const QuantizedTensor& weight);
FRIT_API Tensor linear(const Tensor& x, const QuantizedTensor& weight, const Tensor& bias = {});

}  // namespace frit
