#pragma once

#include <cstdint>

#include "devices/cpu/hardware.h"

namespace frit::devices::cpu {

/// `to[column * to_stride + row] = from[row * from_stride + column]`, where the two do not overlap.
using Transpose = void(const void* from, std::int64_t from_stride, void* to, std::int64_t to_stride,
                       std::int64_t rows, std::int64_t columns);

/// For elements of 1, 2, 4 or 8 bytes.
Transpose* transpose_for(VectorUnit unit, int element_bytes);

}  // namespace frit::devices::cpu
