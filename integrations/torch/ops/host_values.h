#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <frit/error.h>
#include <frit/tensor.h>

// A kernel finds a bad index long after the call that gave it, by when an optimiser may have folded the
// failure into the model. So the adapter remembers what it can of the integers that came from the host, and
// judges them at the call. What it remembers only spares it a wait: if that looks wrong, the tensor is read,
// and the verdict is on its real values.

namespace torch_frit::ops {

/// The two least and the two greatest of some integers. They show whether all but one value lie in a range.
class Extremes {
 public:
  Extremes() = default;
  explicit Extremes(std::int64_t value) { add(value); }

  void add(std::int64_t value);
  void add(const Extremes& other);

  std::span<const std::int64_t> values() const { return std::span(values_).first(count_); }

 private:
  std::array<std::int64_t, 4> values_{};  ///< Distinct, and ascending.
  std::size_t count_ = 0;
};

/// What is known of a storage whose integers came from the host. Thread-safe.
class HostValues {
 public:
  /// For an upload. It keeps a copy of a small one, so that each view can be judged on its own.
  HostValues(frit::DType dtype, std::span<const std::byte> bytes);
  /// For what has been put together from such values.
  explicit HostValues(const Extremes& bounds) : whole_(bounds) {}

  const Extremes& of_whole() const;
  Extremes of(const frit::Tensor& view) const;

 private:
  frit::DType dtype_ = frit::DType::i64;
  std::vector<std::byte> copy_;
  mutable std::once_flag scan_;
  mutable Extremes whole_;
};

using Origin = std::shared_ptr<const HostValues>;

/// As a parameter: a tensor of indices. A failure in a row that takes one names torch's op.
struct Index : frit::Tensor {
  struct Rule {
    bool counts_from_end = false;
    std::optional<std::int64_t> ignored;
  };

  /// Throws `BadIndex` if it came from the host, and does not fit that axis of the shape.
  void require_within(const frit::Dims& shape, int axis, const Rule& rule) const;
  void require_within(const frit::Dims& shape, int axis) const { require_within(shape, axis, {}); }

  const HostValues* origin = nullptr;
};

using Indices = std::vector<Index>;

class BadIndex : public frit::ExecutionError {
 public:
  using ExecutionError::ExecutionError;
};

}  // namespace torch_frit::ops
