#pragma once

#include <cstdint>
#include <functional>

#include <frit/threads.h>

namespace frit {

/// Calls `task` for each index in [0, count) on `cpu_thread_count` threads, and rethrows an exception from
/// any of them. While it waits, the caller runs none of the host program's own tasks.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace frit
