#pragma once

#include <cstddef>
#include <span>

#include <frit/collectives.h>

namespace frit::distributed {

/// `total[i] = reduction(total[i], term[i])` on the host, for sum, min or max. Integers wrap, NaN wins, and
/// -0 is less than 0, so the order of the two does not matter.
void combine(DType dtype, Reduction reduction, std::span<std::byte> total, const std::byte* term);

}  // namespace frit::distributed
