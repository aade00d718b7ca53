#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/stages.h"

// How the loops of `loop_nest.h` walk a kernel, and what they keep in scratch. Their callers need that too.

namespace frit::devices::cpu {

/// Columns that are walked together: wide enough to read whole pages, with the accumulators still in L1.
inline constexpr std::int64_t column_tile = 2048;

/// Whether the function takes its outer points one at a time, and not as lanes.
bool walks_rows(const ir::Kernel& kernel);

ir::Stages stages_of(const ir::Kernel& kernel);
int lane_axis_of(const ir::Kernel& kernel);

/// Rows keep what later stages need. Columns keep their accumulators, and what is computed before a pass.
std::vector<ir::ValueId> spilled_values(const ir::Kernel& kernel, const ir::Stages& stages);

std::vector<ir::ValueId> float_sums(const ir::Kernel& kernel, const ir::Stage& stage);

/// Columns keep the totals of one pass's sums too.
int total_rows(const ir::Kernel& kernel, const ir::Stages& stages);

/// How many rows of scratch the kernel's function needs...
int scratch_rows(const ir::Kernel& kernel);

/// ...and the bytes of each, for these arguments.
std::int64_t scratch_row_bytes(const ir::Kernel& kernel, std::span<const ir::Word> arguments);

}  // namespace frit::devices::cpu
