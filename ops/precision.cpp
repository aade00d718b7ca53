#include <utility>

#include <frit/precision.h>

namespace frit {
namespace {

thread_local Precision current = Precision::exact;

}  // namespace

Precision current_precision() { return current; }

PrecisionGuard::PrecisionGuard(Precision precision) : before_(std::exchange(current, precision)) {}

PrecisionGuard::PrecisionGuard(DType narrow) : before_(current) {
  if (narrow == DType::f16) current = Precision::f16;
  if (narrow == DType::bf16) current = Precision::bf16;
}

PrecisionGuard::~PrecisionGuard() { current = before_; }

}  // namespace frit
