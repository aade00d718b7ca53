#pragma once

#include <cstdint>
#include <functional>

namespace frit {

/// The threads of the one pool, the caller included.
int thread_count();

/// Calls `task` for each index in [0, count) on the pool, and rethrows an exception from any of them. While
/// it waits, the caller runs none of the host program's own tasks.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace frit
