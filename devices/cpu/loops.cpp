#include "devices/cpu/loops.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "devices/codegen/loaded_object.h"
#include "devices/cpu/box.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/schedule.h"
#include "ir/stages.h"
#include "support/arithmetic.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

constexpr std::string_view function_name = "kernel";

/// In points times their cost: some ten microseconds, which repays handing it to another thread.
constexpr std::int64_t min_task_work = 1 << 19;
constexpr int cost_of_an_access = 4;
/// More tasks than threads, so that one that is held up leaves little to wait for.
constexpr int tasks_per_thread = 8;

/// The lines that a strip of a transposed matrix reads stay in L2, even if they all fall in the same few
/// sets.
constexpr std::int64_t strip_width = 64;

std::int64_t extent(std::span<const ir::Word> arguments, int axis) {
  return static_cast<std::int64_t>(arguments[ir::Kernel::extent_argument(axis)]);
}

/// Whether a map has an access whose neighbours in memory do not lie along the last axis.
bool transposes(const ir::Kernel& kernel) {
  return kernel.form == ir::Form::map && std::ranges::any_of(kernel.accesses, [&](const ir::Access& access) {
           return access.strides[kernel.rank() - 1] == ir::Stride::any &&
                  std::ranges::count(access.strides, ir::Stride::unit) > 0;
         });
}

class Loops : public Routine {
 public:
  Loops(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : kernel_(kernel),
        object_(code),
        function_(object_.find<KernelFunction>(function_name)),
        scratch_rows_(scratch_rows(kernel)),
        min_streamed_bytes_(std::max(hardware.properties.l3_cache_bytes / 4, std::int64_t{4} << 20)) {
    std::vector<ir::ValueId> all(kernel.code.size());
    std::iota(all.begin(), all.end(), 0);
    point_cost_ = ir::cost_of(kernel, all) + (cost_of_an_access * std::ssize(kernel.accesses));
  }

  void run(std::span<const ir::Word> arguments) const override {
    std::int64_t outer = 1;
    std::int64_t inner = 1;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      (axis < kernel_.outer_rank ? outer : inner) *= extent(arguments, axis);
    }
    const std::int64_t row_bytes = scratch_rows_ > 0 ? scratch_row_bytes(kernel_, arguments) : 0;
    const auto run_range = [&](std::int64_t begin, std::int64_t end, bool streams) {
      std::byte* scratch = scratch_rows_ > 0 ? thread_scratch(scratch_rows_ * row_bytes) : nullptr;
      function_(arguments.data(), begin, end, scratch, row_bytes, streams ? 1 : 0);
      // Streaming stores are not ordered by the pool's own synchronisation.
      if (streams) std::atomic_thread_fence(std::memory_order_seq_cst);
    };

    const std::int64_t tasks = std::min<std::int64_t>(outer * inner / ceil_divide(min_task_work, point_cost_),
                                                      std::int64_t{thread_count()} * tasks_per_thread);
    if (tasks < 2) {
      run_range(0, outer, false);
      return;
    }
    if (transposes_ && extent(arguments, kernel_.rank() - 1) >= 2 * strip_width) {
      run_in_strips(arguments, outer, tasks);
      return;
    }
    const std::int64_t chunk = round_up(ceil_divide(outer, tasks), granule(arguments, outer));
    const bool streams = should_stream(arguments, outer * inner);
    parallel_for(ceil_divide(outer, chunk), [&](std::int64_t task) {
      run_range(task * chunk, std::min(outer, (task + 1) * chunk), streams);
    });
  }

 private:
  /// Walks all rows of a few columns at a time, so that each cache line is used up before it is evicted.
  void run_in_strips(std::span<const ir::Word> arguments, std::int64_t points, std::int64_t tasks) const {
    const int last = kernel_.rank() - 1;
    const std::int64_t columns = extent(arguments, last);
    const std::int64_t rows = points / columns;
    const std::int64_t strips = ceil_divide(columns, strip_width);
    const std::int64_t bands = std::min(ceil_divide(tasks, strips), rows);
    parallel_for(strips * bands, [&](std::int64_t task) {
      Box strip;
      strip.start[last] = task % strips * strip_width;
      const std::int64_t width = std::min(strip_width, columns - strip.start[last]);
      std::vector<ir::Word> narrowed(arguments.begin(), arguments.end());
      narrowed[ir::Kernel::extent_argument(last)] = width;
      for (const ir::Instruction& instruction : kernel_.code) {
        if (instruction.has_access()) {
          narrowed[kernel_.base_argument(instruction.slot)] = base_at(kernel_, arguments, instruction, strip);
        }
      }
      const std::int64_t band = task / strips;
      function_(narrowed.data(), band * rows / bands * width, (band + 1) * rows / bands * width, nullptr, 0,
                0);
    });
  }

  /// Tasks are cut at whole vectors. Columns stay as wide as the threads allow, since a narrow strip of a
  /// matrix defeats the prefetcher.
  std::int64_t granule(std::span<const ir::Word> arguments, std::int64_t outer) const {
    constexpr std::int64_t vector = 64;
    if (walks_rows_) return 1;
    if (kernel_.form == ir::Form::map) return vector;
    const std::int64_t width = extent(arguments, kernel_.outer_rank - 1);
    return std::min({width, std::int64_t{2048}, round_up(ceil_divide(outer, thread_count()), vector)});
  }

  /// Whether a result is too large to be found in cache again, and its lines are not being read anyway.
  bool should_stream(std::span<const ir::Word> arguments, std::int64_t points) const {
    if (points * 8 < min_streamed_bytes_) return false;
    const auto address = [&](const ir::Instruction& access) {
      return arguments[kernel_.base_argument(access.slot)];
    };
    const std::vector<ir::AxisMask> varies = ir::varying_axes(kernel_);
    std::int64_t bytes = 0;
    for (std::size_t id = 0; id < kernel_.code.size(); ++id) {
      const ir::Instruction& store = kernel_.code[id];
      if (store.step != ir::Step::store || varies[id] != low_bits(kernel_.rank())) continue;
      const auto is_same_place = [&](const ir::Instruction& load) {
        return load.step == ir::Step::load && address(load) == address(store);
      };
      if (std::ranges::any_of(kernel_.code, is_same_place)) return false;
      bytes += points * size_of(store.dtype);
    }
    return bytes >= min_streamed_bytes_;
  }

  ir::Kernel kernel_;
  codegen::LoadedObject object_;
  KernelFunction* function_;
  bool walks_rows_ = walks_rows(kernel_);
  bool transposes_ = transposes(kernel_);
  int scratch_rows_;
  std::int64_t min_streamed_bytes_;
  std::int64_t point_cost_;
};

}  // namespace

std::string compile_loops(const ir::Kernel& kernel, const Hardware& hardware) {
  codegen::Builder builder(hardware.machine);
  define_kernel(builder, function_name, kernel, hardware, true);
  return builder.compile();
}

std::unique_ptr<Routine> load_loops(const ir::Kernel& kernel, const std::string& code,
                                    const Hardware& hardware) {
  return std::make_unique<Loops>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
