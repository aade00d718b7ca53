#pragma once

#include <span>
#include <vector>

#include "fusion/memory.h"
#include "ir/band.h"

// A plan has all its memory at once, so blocks of their own would add up to far more than is ever in use. The
// scratch blocks, which no slot has before or after, lie in one allocation instead, and overlap where their
// lifetimes do not.

namespace frit::fusion {

struct Arena {
  Size bytes;
  std::vector<Size> offsets;  ///< For each block; 0 if it is not scratch.
};

/// The layout is chosen for the sizes at hand, but holds for any: it adds no condition.
Arena lay_out_arena(std::span<const Draft> kernels, const MemoryPlan& memory,
                    std::span<const ir::Band> bands);

}  // namespace frit::fusion
