#pragma once

#include <cstdint>
#include <functional>

#include <frit/threads.h>

namespace frit {

/// `parallel_for` on this thread, and on as many of `helpers` as the host's pool starts in time.
void run_shared_loop(std::int64_t count, const std::function<void(std::int64_t)>& task, int helpers,
                     const TaskEnqueuer& enqueue);

}  // namespace frit
