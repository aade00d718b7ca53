#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include <frit/scalar.h>
#include <frit/tensor.h>

// New tensors. Each is contiguous, and has a storage of its own.

namespace frit {

/// Queues nothing. Until they are written, the elements are unspecified.
FRIT_API Tensor empty(const Dims& shape, DType dtype = DType::f32, Device device = default_device());

FRIT_API Tensor full(const Dims& shape, Scalar value, DType dtype = DType::f32,
                     Device device = default_device());
FRIT_API Tensor zeros(const Dims& shape, DType dtype = DType::f32, Device device = default_device());
FRIT_API Tensor ones(const Dims& shape, DType dtype = DType::f32, Device device = default_device());

/// With the shape, dtype and device of `model`.
FRIT_API Tensor empty_like(const Tensor& model);
FRIT_API Tensor full_like(const Tensor& model, Scalar value);
FRIT_API Tensor zeros_like(const Tensor& model);
FRIT_API Tensor ones_like(const Tensor& model);

/// 0, 1, ..., `count - 1`.
FRIT_API Tensor arange(std::int64_t count, DType dtype = DType::i64, Device device = default_device());

/// `start + i * step`, for as long as that is before `stop`.
FRIT_API Tensor arange(Scalar start, Scalar stop, Scalar step, DType dtype = DType::i64,
                       Device device = default_device());

/// Uploads row-major elements. The bytes are copied before the call returns.
FRIT_API Tensor from_bytes(std::span<const std::byte> bytes, const Dims& shape, DType dtype,
                           Device device = default_device());

inline Tensor from_host(const HostData& data, Device device = default_device()) {
  return from_bytes(data.bytes, data.shape, data.dtype, device);
}

template <Element T>
Tensor from_host(std::span<const T> values, const Dims& shape, Device device = default_device()) {
  return from_bytes(std::as_bytes(values), shape, dtype_of<T>, device);
}

template <Element T>
Tensor from_host(const std::vector<T>& values, const Dims& shape, Device device = default_device()) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> unpacked(values.begin(), values.end());
    return from_bytes(std::as_bytes(std::span(unpacked)), shape, DType::boolean, device);
  } else {
    return from_host(std::span<const T>(values), shape, device);
  }
}

}  // namespace frit
