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
        min_streamed_bytes_(
            std::clamp<std::int64_t>(hardware.properties.l3_cache_bytes / 4, 4 << 20, 32 << 20)) {}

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
    constexpr std::int64_t vector = 64;
    if (walks_rows_) return 1;
    if (kernel().form == ir::Form::map) return vector;
    const std::int64_t width = extent_of(arguments, kernel().outer_rank - 1);
    return std::min({width, std::int64_t{2048}, round_up(ceil_divide(outer, cpu_thread_count()), vector)});
  }

  /// Whether a result is too large to be found in cache again, and its lines are not being read anyway.
  bool should_stream(Arguments arguments, std::int64_t points) const {
    if (points * 8 < min_streamed_bytes_) return false;
    const auto address = [&](const ir::Instruction& access) {
      return arguments[kernel().base_argument(access.slot)];
    };
    const std::vector<ir::AxisMask> varies = ir::varying_axes(kernel());
    std::int64_t bytes = 0;
    for (std::size_t id = 0; id < kernel().code.size(); ++id) {
      const ir::Instruction& store = kernel().code[id];
      if (store.step != ir::Step::store || varies[id] != low_bits(kernel().rank())) continue;
      const auto is_same_place = [&](const ir::Instruction& load) {
        return load.step == ir::Step::load && address(load) == address(store);
      };
      if (std::ranges::any_of(kernel().code, is_same_place)) return false;
      bytes += points * size_of(store.dtype);
    }
    return bytes >= min_streamed_bytes_;
  }

  codegen::LoadedObject object_;
  KernelFunction* function_;
  bool walks_rows_ = walks_rows(kernel());
  int scratch_rows_;
  std::int64_t min_streamed_bytes_;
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
