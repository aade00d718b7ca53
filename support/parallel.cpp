#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <list>
#include <map>
#include <mutex>

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "support/crew.h"
#include "support/error.h"
#include "support/float_environment.h"
#include "support/settings.h"
#include "support/shared_loop.h"

// Null unless the process runs under ThreadSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace frit {
namespace {

/// Tells ThreadSanitizer, which cannot see into oneTBB, that tasks come after their fork and before their
/// join.
class ForkAndJoin {
 public:
  ForkAndJoin() { release(fork_); }
  ~ForkAndJoin() { acquire(join_); }

  class Task {
   public:
    explicit Task(ForkAndJoin& group) : group_(group) { acquire(group.fork_); }
    ~Task() { release(group_.join_); }

   private:
    ForkAndJoin& group_;
  };

 private:
  static void acquire(char& point) {
    if (__tsan_acquire != nullptr) __tsan_acquire(&point);
  }
  static void release(char& point) {
    if (__tsan_release != nullptr) __tsan_release(&point);
  }

  char fork_ = 0;
  char join_ = 0;
};

struct Pool {
  explicit Pool(int threads) : threads(threads), arena(threads) {}
  Pool(int threads, TaskEnqueuer enqueue) : threads(threads), enqueue(std::move(enqueue)) {}

  int threads;
  bool takes_all_cores = threads == tbb::info::default_concurrency();
  tbb::task_arena arena;
  TaskEnqueuer enqueue;  ///< The host's, in place of the arena.
};

/// A pool is kept for each count, since launches may still be running in the last one.
Pool* pool_of(int threads) {
  static std::mutex mutex;
  static std::map<int, Pool> pools;
  threads = std::min(threads, tbb::info::default_concurrency());
  const std::scoped_lock lock(mutex);
  return &pools.try_emplace(threads, threads).first->second;
}

int default_thread_count() {
  constexpr int all = std::numeric_limits<int>::max();
  // OpenMP's variable may list a count for each level of nesting, and a bad value is for OpenMP to report.
  const long of_openmp = std::strtol(text_setting("OMP_NUM_THREADS").value_or("").c_str(), nullptr, 10);
  return count_setting("FRIT_CPU_THREADS", all)
      .value_or(of_openmp > 0 ? std::min<long>(of_openmp, all) : all);
}

std::atomic<Pool*>& current_pool() {
  static std::atomic<Pool*> pool = pool_of(default_thread_count());
  return pool;
}

}  // namespace

int cpu_thread_count() { return current_pool().load()->threads; }

void set_cpu_thread_count(int count) {
  if (count < 1) fail("set_cpu_thread_count: the count {} is not positive", count);
  current_pool() = pool_of(count);
}

void set_task_arena(int thread_count, TaskEnqueuer enqueue) {
  if (thread_count < 1) fail("set_task_arena: the count {} is not positive", thread_count);
  if (!enqueue) fail("set_task_arena: the function is empty");
  static std::mutex mutex;
  static std::list<Pool> pools;
  const std::scoped_lock lock(mutex);
  current_pool() = &pools.emplace_back(thread_count, std::move(enqueue));
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  Pool& pool = *current_pool();
  if (count == 1 || pool.threads == 1) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  if (pool.enqueue) return run_shared_loop(count, task, pool.threads - 1, pool.enqueue);
  const auto on_all_but_one = [&](const Crew::Task& work) {
    parallel_for(std::min<std::int64_t>(pool.threads - 1, count), work);
  };
  if (pool.takes_all_cores && Crew::try_run(count, task, on_all_but_one)) return;
  ForkAndJoin group;
  const auto run = [&](std::int64_t index) {
    const ForkAndJoin::Task member(group);
    const DefaultFloatEnvironment environment;
    task(index);
  };
  pool.arena.execute([&] { tbb::parallel_for(std::int64_t{0}, count, run, tbb::simple_partitioner()); });
}

}  // namespace frit
