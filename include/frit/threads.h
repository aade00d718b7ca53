#pragma once

#include <chrono>
#include <functional>
#include <utility>

#include <frit/export.h>

// What the host decides about threads: which ones compute, and how its own ones wait.

namespace frit {

/// The threads that run a CPU kernel or compile a plan, the one that starts them included. The default is
/// `FRIT_CPU_THREADS`, or else `OMP_NUM_THREADS`, or else the cores that the process may run on.
FRIT_API int cpu_thread_count();

/// From any thread, for the launches from now on, which run on Frit's own threads. No result depends on it. A
/// count above the cores means all of them, and one below 1 throws `InvalidArgument`.
FRIT_API void set_cpu_thread_count(int count);

/// Has a thread of the host's pool call `task`, and does not wait for that. Any thread may call it.
using TaskEnqueuer = std::function<void(std::function<void()> task)>;

/// The same on the host's threads. A launch enqueues up to `thread_count - 1` tasks, which help the thread
/// that started it. It never waits for one that has not begun, so the pool's own threads may wait for Frit.
FRIT_API void set_task_arena(int thread_count, TaskEnqueuer enqueue);

/// For a `tbb::task_arena`, which must last until it has been replaced and the devices have been synced.
template <class Arena>
void set_task_arena(Arena& arena) {
  set_task_arena(arena.max_concurrency(),
                 [&arena](std::function<void()> task) { arena.enqueue(std::move(task)); });
}

/// Waits for about that long at most, and returns whether what it waits for has happened. It may be late by
/// the time of one kernel or one compile.
using TimedWait = std::function<bool(std::chrono::duration<double>)>;

/// Called on a thread that is about to wait for a device: in a read, in a sync, or because it is too far
/// ahead. It holds none of Frit's locks. The handler calls `wait` until that returns true, and may give up
/// the host's own locks meanwhile.
///
/// Whenever `wait` has returned false, the handler may throw. The call that waited then throws the same, and
/// the work that is queued still runs. A wait that cannot be given up ignores its time limit.
using WaitHandler = void (*)(const TimedWait& wait);

/// For all threads and devices. Null, the default, just waits. Returns the previous handler.
FRIT_API WaitHandler set_wait_handler(WaitHandler handler);

}  // namespace frit
