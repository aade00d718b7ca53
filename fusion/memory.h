#pragma once

#include <span>
#include <vector>

#include "fusion/lower/draft.h"

namespace frit::fusion {

/// Which buffers share memory.
struct MemoryPlan {
  struct Block {
    Size bytes;
    int incoming_slot = none;
    bool is_scratch = true;  ///< No slot has it, before or after.
  };

  std::vector<Block> blocks;
  std::vector<int> block_of;  ///< For each buffer; `none` if no kernel touches it.
};

/// Gives a buffer the block of an input that dies in the same kernel if it can, since that memory is in cache
/// already; else that of a dead buffer which fits; else a new one.
MemoryPlan plan_memory(std::span<const Buffer> buffers, std::span<const Draft> kernels);

}  // namespace frit::fusion
