#pragma once

#include <random>
#include <vector>

#include <frit/frit.h>

#include "tests/harness/harness.h"

namespace frit::test {

/// Seeded whole numbers in [low, high], already on the device. Their sums and products are exact in any
/// order, so one element too many or too few shows.
inline Tensor whole_numbers(const Dims& shape, DType dtype = DType::f32, int low = -4, int high = 4) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  std::minstd_rand random(count + shape[0]);
  std::vector<std::int32_t> values(count);
  for (std::int32_t& value : values) value = low + static_cast<int>(random() % (high - low + 1));
  const Tensor numbers = cast(from_host(values, shape, device()), dtype);
  client().sync();
  return numbers;
}

}  // namespace frit::test
