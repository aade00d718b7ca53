#include "ops/promotion.h"

#include <algorithm>

#include "support/error.h"

namespace frit {
namespace {

using ops::kind_of;

/// How much say an operand has in the result's width.
enum class Weight : std::uint8_t { scalar, rank_zero, tensor };

Weight weight_of(const Operand& operand) {
  if (!operand.is_tensor()) return Weight::scalar;
  return operand.tensor().rank() == 0 ? Weight::rank_zero : Weight::tensor;
}

DType natural_dtype(const Operand& operand) {
  if (operand.is_tensor()) return operand.tensor().dtype();
  const DType dtype = operand.scalar().dtype();
  if (is_float(dtype)) return DType::f32;
  return is_integer(dtype) ? DType::i64 : DType::boolean;
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_half(a) && is_half(b)) return DType::f32;
  // `DType` lists the kinds in order, and each family by width.
  const auto [lower, higher] = std::minmax(a, b);
  if (!is_signed_integer(higher) || !is_integer(lower) || is_signed_integer(lower)) return higher;
  for (const DType dtype : {DType::i16, DType::i32, DType::i64}) {
    if (dtype >= higher && size_of(dtype) > size_of(lower)) return dtype;
  }
  fail("no dtype holds both {} and {}: cast one of them", name_of(a), name_of(b));
}

DType result_dtype(const Operand& a, const Operand& b) {
  if (weight_of(a) == weight_of(b)) return promote(natural_dtype(a), natural_dtype(b));
  const bool a_leads = weight_of(a) > weight_of(b);
  const DType heavy = natural_dtype(a_leads ? a : b);
  const DType light = natural_dtype(a_leads ? b : a);
  return kind_of(light) > kind_of(heavy) ? light : heavy;
}

}  // namespace frit
