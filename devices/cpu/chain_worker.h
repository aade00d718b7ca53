#pragma once

#include <functional>
#include <optional>

#include "devices/cpu/chain_parts.h"

// What one thread does with the tasks of a chain. For each tile of columns it packs the inputs that vary
// along them, and takes the rows through a strip at a time: producers, body and consumers, with the strip's
// planes in cache throughout. Columns at either end that no row of the strip can see are left out.

namespace frit::devices::cpu {

/// How a launch is cut.
struct ChainCuts {
  /// Unless the chain is flat.
  static constexpr std::int64_t max_tile_columns = 512;

  std::int64_t strip_rows;
  std::int64_t tile_columns;
  std::int64_t task_rows;
};

/// Runs tasks until there is no next one. Each is a block of rows along the whole loop.
void work_on_chain(const ChainParts& parts, const ir::Kernel& kernel, Arguments arguments, ChainCuts cuts,
                   const std::function<std::optional<Box>()>& next_task);

}  // namespace frit::devices::cpu
