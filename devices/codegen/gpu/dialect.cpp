#include "devices/codegen/gpu/dialect.h"

namespace frit::codegen::gpu {

Value exchange(const Dialect& dialect, Value value, Value bits) {
  const auto shuffle = [&](Value word) { return dialect.shuffle_xor(convert(word, DType::u32), bits); };
  if (size_of(value.dtype()) < 4) return convert(shuffle(value), value.dtype());
  if (size_of(value.dtype()) == 4) return bit_cast(shuffle(bit_cast(value, DType::u32)), value.dtype());
  const Value whole = bit_cast(value, DType::u64);
  const Value low = convert(shuffle(whole), DType::u64);
  const Value high = convert(shuffle(whole >> 32), DType::u64);
  return bit_cast((high << 32) | low, value.dtype());
}

}  // namespace frit::codegen::gpu
