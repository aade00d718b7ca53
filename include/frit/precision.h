#pragma once

#include <cstdint>

#include <frit/dtype.h>
#include <frit/export.h>

namespace frit {

/// What a device may round the inputs of an f32 product to, so that its tensor cores can take them. The sums
/// stay in f32. It is a permission: the CPU never rounds, and a GPU only in a product of matrices.
enum class Precision : std::uint8_t {
  exact,
  tf32,  ///< The exponent of f32, and 10 bits of its fraction.
  f16,
  bf16,
};

/// The precision of the matrix products and convolutions that this thread issues; at first `exact`.
FRIT_API Precision current_precision();

/// Sets that until it is destroyed, which must be on the same thread.
class FRIT_API PrecisionGuard {
 public:
  explicit PrecisionGuard(Precision precision);
  /// For products of operands that were widened from that dtype. Any but f16 and bf16 changes nothing.
  explicit PrecisionGuard(DType narrow);
  ~PrecisionGuard();
  PrecisionGuard(const PrecisionGuard&) = delete;
  PrecisionGuard& operator=(const PrecisionGuard&) = delete;

 private:
  Precision before_;
};

}  // namespace frit
