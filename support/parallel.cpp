#include "support/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "support/float_environment.h"

namespace frit {
namespace {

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
  const auto run = [&](std::int64_t index) {
    const DefaultFloatEnvironment environment;
    task(index);
  };
  arena().execute([&] { tbb::parallel_for(std::int64_t{0}, count, run, tbb::simple_partitioner()); });
}

}  // namespace frit
