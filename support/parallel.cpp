#include "support/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "support/float_environment.h"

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

// Never destroyed: a server thread may use it while the process exits.
tbb::task_arena& arena() {
  static auto* const instance = new tbb::task_arena;
  return *instance;
}

}  // namespace

int thread_count() {
  static const int count = arena().max_concurrency();
  return count;
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  if (count == 1 || thread_count() == 1) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  ForkAndJoin group;
  const auto run = [&](std::int64_t index) {
    const ForkAndJoin::Task member(group);
    const DefaultFloatEnvironment environment;
    task(index);
  };
  arena().execute([&] { tbb::parallel_for(std::int64_t{0}, count, run, tbb::simple_partitioner()); });
}

}  // namespace frit
