#include "devices/cpu/chain.h"

#include <algorithm>
#include <atomic>

#include "devices/cpu/chain_worker.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

constexpr std::int64_t strip_rows = 48;
/// A strip's rows are the whole depth of a consumer that folds them.
constexpr std::int64_t folded_strip_rows = 96;
constexpr std::int64_t flat_tile_columns = 1024;
/// Each task packs every tile again, and keeps the sums of all its rows.
constexpr std::int64_t max_task_rows = 768;
/// In multiply-adds: some ten microseconds, in tiles and in plain loops.
constexpr std::int64_t min_task_work = 1 << 20;
constexpr std::int64_t min_flat_task_work = 1 << 17;
constexpr int tasks_per_thread = 8;

/// The multiply-adds at one point of the plane.
std::int64_t work_per_point(const ChainParts& parts, const Box& box) {
  std::int64_t work = 1;  // For the body.
  for (const auto& dot : parts.producers) work += box.points(dot.instruction.folded);
  for (const auto& dot : parts.consumers) work += box.points(dot.instruction.columns);
  return work;
}

class Chain : public Routine {
 public:
  Chain(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : Routine(kernel, min_task_work),
        parts_(this->kernel(), hardware),
        object_(code),
        cache_bytes_(hardware.working_set_bytes()) {
    TileKernel::attach(parts_.generated(), object_);
  }

  double weight(Arguments arguments) const override {
    const Box whole = Box::of(kernel(), arguments);
    const std::int64_t rows = whole.points(kernel().outer_axes() | (1U << parts_.strip_axis));
    return static_cast<double>(rows) * static_cast<double>(row_work(whole)) /
           (parts_.is_flat() ? min_flat_task_work : min_task_work);
  }

  void run(Arguments arguments, int threads) const override {
    const Box whole = Box::of(kernel(), arguments);
    const std::int64_t batches = whole.points(batch_axes_);
    const std::int64_t wanted = task_count(arguments, threads, tasks_per_thread);
    const ChainCuts cuts = cut(whole, ceil_divide(wanted, batches));
    const std::int64_t row_blocks = ceil_divide(whole.extents[parts_.strip_axis], cuts.task_rows);
    const std::int64_t tasks = batches * row_blocks;

    // A thread takes neighbouring tasks, as many at a time as still lets it finish with the others.
    const std::int64_t grain = std::max<std::int64_t>(tasks / (2 * wanted), 1);
    const auto box_of = [&](std::int64_t task) {
      // Under a causal mask the last rows have the most to do, so they go first.
      Box box = whole.narrowed(parts_.strip_axis, (row_blocks - 1 - (task % row_blocks)) * cuts.task_rows,
                               cuts.task_rows);
      std::int64_t batch = task / row_blocks;
      for (int axis = std::popcount(batch_axes_) - 1; axis >= 0; --axis) box.take_block(axis, 1, batch);
      return up_to_end(box, arguments);
    };
    std::atomic<std::int64_t> next = 0;
    parallel_for(std::min<std::int64_t>({wanted, tasks, threads}), [&](std::int64_t) {
      std::int64_t task = -1;
      work_on_chain(parts_, kernel(), arguments, cuts, [&] {
        if (++task % grain == 0) task = next.fetch_add(grain);
        return task < tasks ? std::optional(box_of(task)) : std::nullopt;
      });
    });
  }

 private:
  /// It aims at that many blocks of rows, which changes no strip.
  ChainCuts cut(const Box& whole, std::int64_t row_blocks) const {
    const std::int64_t rows = whole.extents[parts_.strip_axis];
    const std::int64_t columns = whole.extents[parts_.column_axis];
    const auto with = [&](std::int64_t strip, std::int64_t tile) {
      const std::int64_t tallest = std::min(ceil_divide(rows, row_blocks), max_task_rows);
      return ChainCuts{strip, std::min(tile, columns), even_block(rows, tallest, strip)};
    };
    if (parts_.is_flat()) {
      return with(std::clamp<std::int64_t>(min_flat_task_work / 2 / row_work(whole), 1, strip_rows),
                  flat_tile_columns);
    }
    // What is packed for a tile stays in cache.
    const auto fitting = static_cast<std::uint64_t>(
        cache_bytes_ / (work_per_point(parts_, whole) * parts_.micro.element_bytes));
    const std::int64_t tile = std::clamp<std::int64_t>(static_cast<std::int64_t>(std::bit_ceil(fitting)),
                                                       ir::Chain::least_tile, ChainCuts::max_tile_columns);
    if (parts_.strip_axis < kernel().outer_rank)
      return with(even_block(rows, strip_rows, parts_.micro.tile_rows), tile);
    return {even_block(rows, folded_strip_rows, parts_.micro.tile_rows), std::min(tile, columns), rows};
  }

  std::int64_t row_work(const Box& box) const {
    return box.extents[parts_.column_axis] * work_per_point(parts_, box);
  }

  Box up_to_end(const Box& box, Arguments arguments) const {
    if (kernel().loop.end == ir::no_value) return box;
    const ir::Word end = base_at(kernel(), arguments, kernel().code[kernel().loop.end], box);
    return box.narrowed(parts_.column_axis, 0, static_cast<std::int64_t>(end));
  }

  ChainParts parts_;
  codegen::LoadedObject object_;
  std::int64_t cache_bytes_;
  ir::AxisMask batch_axes_ = kernel().outer_axes() & ~(1U << parts_.strip_axis);
};

}  // namespace

std::string compile_chain(const ir::Kernel& kernel, const Hardware& hardware) {
  return TileKernel::compile(ChainParts(kernel, hardware).generated(), hardware);
}

std::unique_ptr<Routine> load_chain(const ir::Kernel& kernel, const std::string& code,
                                    const Hardware& hardware) {
  return std::make_unique<Chain>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
