#pragma once

#include <atomic>

namespace frit {

namespace detail {
inline std::atomic<bool> forked = false;
}

/// Starts watching for `fork`. Call it before the first thread is started.
void watch_for_fork();

/// True in a process that was forked after `watch_for_fork`. It has none of the parent's threads.
inline bool is_forked_child() { return detail::forked.load(std::memory_order_relaxed); }

bool is_main_thread();

}  // namespace frit
