#include "devices/cpu/loop_tasks.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "devices/codegen/loaded_object.h"
#include "devices/cpu/loop_nest.h"
#include "devices/cpu/memory.h"
#include "ir/slices.h"
#include "support/arithmetic.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

constexpr std::string_view function_name = "kernel";

/// In points times their cost: some ten microseconds, which repays handing it to another thread.
constexpr std::int64_t min_task_work = 1 << 19;
constexpr int cost_of_an_access = 4;
constexpr int tasks_per_thread = 8;

class Loops : public Routine {
 public:
  Loops(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : Routine(kernel, points_per_task(kernel)),
        object_(code),
        function_(object_.find<KernelFunction>(function_name)),
        scratch_rows_(scratch_rows(kernel)),
        cache_bytes_(std::clamp<std::int64_t>(hardware.properties.l3_cache_bytes, 16 << 20, 128 << 20)) {}

  void run(Arguments arguments, int threads) const override {
    std::int64_t outer = 1;
    std::int64_t inner = 1;
    for (int axis = 0; axis < kernel().rank(); ++axis) {
      (axis < kernel().outer_rank ? outer : inner) *= extent_of(arguments, axis);
    }
    const std::int64_t row_bytes = scratch_rows_ > 0 ? scratch_row_bytes(kernel(), arguments) : 0;
    const auto run_range = [&](std::int64_t begin, std::int64_t end, bool streams) {
      std::byte* scratch = scratch_rows_ > 0 ? thread_scratch(scratch_rows_ * row_bytes) : nullptr;
      function_(arguments.data(), begin, end, scratch, row_bytes, streams ? 1 : 0);
      // Streaming stores are not ordered by the pool's own synchronisation.
      if (streams) std::atomic_thread_fence(std::memory_order_seq_cst);
    };

    const std::int64_t tasks = task_count(arguments, threads, tasks_per_thread);
    if (tasks == 1) {
      run_range(0, outer, false);
      return;
    }
    const std::int64_t chunk = round_up(ceil_divide(outer, tasks), granule(arguments, outer));
    const bool streams = should_stream(arguments, outer * inner);
    parallel_for(ceil_divide(outer, chunk), [&](std::int64_t task) {
      run_range(task * chunk, std::min(outer, (task + 1) * chunk), streams);
    });
  }

 private:
  /// Tasks are cut at whole vectors. Columns stay as wide as the threads allow, since a narrow strip of a
  /// matrix defeats the prefetcher.
  std::int64_t granule(Arguments arguments, std::int64_t outer) const {
    constexpr std::int64_t vector = 32;
    if (walks_rows_) return 1;
    if (kernel().form == ir::Form::map) return 2 * vector;
    const std::int64_t width = extent_of(arguments, kernel().outer_rank - 1);
    return std::min({width, column_tile, round_up(ceil_divide(outer, cpu_thread_count()), vector)});
  }

  /// Whether the results are large, the cache cannot hold them beside the inputs, and their lines are not
  /// being read anyway.
  bool should_stream(Arguments arguments, std::int64_t points) const {
    if (points * 8 < cache_bytes_ / 4) return false;
    const std::vector<ir::AxisMask> varies = ir::varying_axes(kernel());
    std::vector<std::int64_t> loaded;
    std::int64_t loaded_bytes = 0;
    std::int64_t stored_bytes = 0;
    for (std::size_t id = 0; id < kernel().code.size(); ++id) {
      const ir::Instruction& step = kernel().code[id];
      if (!step.has_access() || varies[id] != low_bits(kernel().rank())) continue;
      const auto address = static_cast<std::int64_t>(arguments[kernel().base_argument(step.slot)]);
      const std::int64_t bytes = points * size_of(step.dtype);
      if (step.step == ir::Step::store) {
        if (std::ranges::count(loaded, address) > 0) return false;
        stored_bytes += bytes;
      } else if (step.step == ir::Step::load) {
        const auto overlaps = [&](std::int64_t other) { return std::abs(other - address) < bytes / 2; };
        if (std::ranges::none_of(loaded, overlaps)) loaded_bytes += bytes;
        loaded.push_back(address);
      }
    }
    return stored_bytes >= cache_bytes_ / 4 &&
           loaded_bytes + stored_bytes > cache_bytes_ + (cache_bytes_ / 8);
  }

  codegen::LoadedObject object_;
  KernelFunction* function_;
  bool walks_rows_ = walks_rows(kernel());
  int scratch_rows_;
  std::int64_t cache_bytes_;  ///< Of the last level.
};

}  // namespace

std::int64_t points_per_task(const ir::Kernel& kernel) {
  std::vector<ir::ValueId> all(kernel.code.size());
  std::iota(all.begin(), all.end(), 0);
  return ceil_divide(min_task_work,
                     ir::cost_of(kernel, all) + (cost_of_an_access * std::ssize(kernel.accesses)));
}

std::string compile_loops(const ir::Kernel& kernel, const Hardware& hardware) {
  codegen::Builder builder(hardware.machine);
  define_kernel(builder, function_name, kernel, hardware, {.may_stream = true});
  return builder.compile();
}

std::unique_ptr<Routine> load_loops(const ir::Kernel& kernel, const std::string& code,
                                    const Hardware& hardware) {
  return std::make_unique<Loops>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
