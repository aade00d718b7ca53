#pragma once

#include <cstdint>

#include <frit/host_data.h>
#include <frit/tensor.h>

namespace frit {

/// Symmetric quantization: an element is a small signed integer times an f32 scale.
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
  /// `values` is i8. With 4 bits its last axis is halved: byte `j` of a block of `n` holds element `j` in its
  /// low four bits and element `j + n / 2` in its high four, in two's complement. `scales` is f32, with an
  /// element for each block along the last axis, or of rank 0 if the tensor has one scale.
  QuantizedTensor(Tensor values, Tensor scales, QuantizationScheme scheme);

  const Tensor& values() const { return values_; }
  const Tensor& scales() const { return scales_; }
  QuantizationScheme scheme() const { return scheme_; }
  Device device() const { return values_.device(); }

  /// The shape of the tensor that it stands for.
  Dims shape() const;

 private:
  Tensor values_;
  Tensor scales_;
  QuantizationScheme scheme_;
};

/// The parts of a `QuantizedTensor` on the host.
struct QuantizedHostData {
  HostData values;
  HostData scales;
  QuantizationScheme scheme;
};

FRIT_API QuantizedTensor from_host(const QuantizedHostData& data, Device device = Device::cpu());

/// Scales the largest magnitude of each block to 127 or 7, and rounds to nearest even. A block with a NaN or
/// an infinity dequantizes to NaN.
FRIT_API QuantizedTensor quantize(const Tensor& x, QuantizationScheme scheme = {});

FRIT_API Tensor dequantize(const QuantizedTensor& x, DType dtype = DType::f32);

/// These take a quantized matrix, and unpack it inside the product. The result has the dtype of `x`.
FRIT_API Tensor matmul(const Tensor& x, const QuantizedTensor& weight);
FRIT_API Tensor linear(const Tensor& x, const QuantizedTensor& weight, const Tensor& bias = {});

}  // namespace frit
