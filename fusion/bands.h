#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fusion/memory.h"
#include "ir/band.h"

// Finds runs of kernels that need not wait for each other's whole results: `ir::Band` says what that means.
// It comes after the memory plan and looks at blocks, since buffers that share one must be cut alike.

namespace frit::fusion {

/// For each kernel, its part in a band. A contraction stays out if it reads more than `max_shared_bytes` that
/// are the same for all slices, since each slice would pack them again.
std::vector<ir::Band> find_bands(std::span<const Draft> kernels, std::span<const Buffer> buffers,
                                 const MemoryPlan& memory, std::int64_t max_shared_bytes);

}  // namespace frit::fusion
