#include "devices/cpu/contraction.h"

#include <algorithm>

#include "devices/cpu/memory.h"
#include "devices/cpu/packing.h"
#include "devices/cpu/panels.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

constexpr std::int64_t max_runs_per_block = 4;
/// With no more rows than this, the time goes into reading B, which is quicker in shallow blocks.
constexpr std::int64_t max_rows_shallow = 192;
constexpr std::int64_t max_columns = 512;
constexpr std::int64_t max_panels = max_columns / 4;
constexpr std::int64_t strip_rows = 48;
/// Packed panels come straight from memory, so it is a strip of A that has to stay in cache beside them.
constexpr std::int64_t packed_strip_rows = 72;
constexpr std::int64_t max_runs_per_packed_block = 2;
/// When sums are carried from one block of depth to the next, all a task's rows of C are in scratch.
constexpr std::int64_t max_carried_rows = 8 * strip_rows;
/// In multiply-adds: some ten microseconds.
constexpr std::int64_t min_task_work = 1 << 20;
constexpr int tasks_per_thread = 4;

/// A contraction kernel taken apart.
struct Parts {
  /// The kernel must outlive it.
  Parts(const ir::Kernel& kernel, const Hardware& hardware)
      : id(ir::first_reduction(kernel)),
        dot(kernel.code[id]),
        micro(microkernels_for(hardware, dot.dtype, ir::input_dtypes(kernel, dot))),
        left(kernel, id, 0, micro),
        right(kernel, id, 1, micro),
        epilogue(kernel, axes_of({dot.rows, dot.columns})) {
    epilogue.substitute(id, epilogue.load(0, axes_of({dot.rows, dot.columns}), dot.dtype));
    epilogue.copy_stores(ir::stores_of(kernel));
  }

  std::vector<TileKernel*> generated() {
    std::vector all = {&epilogue, left.prologue(), right.prologue()};
    std::erase(all, nullptr);
    return all;
  }

  ir::ValueId id;
  ir::Instruction dot;
  Microkernels micro;
  Packer left;
  Packer right;
  TileKernel epilogue;
};

/// One launch of a contraction.
class BlockedProduct {
 public:
  /// It aims at `tasks` tasks, for `threads` threads. `packed` is all of B as `Panels`, or null.
  BlockedProduct(const ir::Kernel& kernel, const Parts& parts, std::int64_t cache_bytes, Arguments arguments,
                 const Panels& panels, const std::byte* packed, std::int64_t tasks, int threads)
      : parts_(parts),
        arguments_(arguments),
        packed_(packed),
        panels_(panels),
        whole_(Box::of(kernel, arguments)),
        batch_axes_(kernel.outer_axes() & ~dot_.rows & ~dot_.columns),
        wanted_tasks_(tasks),
        columns_(column_blocks(cache_bytes)),
        rows_(row_blocks(threads)) {}

  void run() const {
    const std::int64_t tasks = whole_.points(batch_axes_) * rows_.count() * columns_.count();
    const std::int64_t groups = std::min(wanted_tasks_, tasks);
    parallel_for(groups, [&](std::int64_t group) {
      for (std::int64_t task = group * tasks / groups; task < (group + 1) * tasks / groups; ++task) {
        run_task(task);
      }
    });
  }

 private:
  std::int64_t depth_of(const Box& box) const { return parts_.micro.elements(box.points(dot_.folded)); }
  bool carries_sums() const { return depths_.count() > 1; }
  std::int64_t tasks_per_batch() const { return ceil_divide(wanted_tasks_, whole_.points(batch_axes_)); }

  // A block is whole runs, so that a sum's order depends on nothing but its own axes. Where A runs across the
  // depth, each step touches a new cache line, and they must all stay in L1.
  Blocks depth_blocks() const {
    const bool is_shallow = (packed_ == nullptr && whole_.points(dot_.rows) <= max_rows_shallow) ||
                            !parts_.left.runs_along_depth() || runs_.max_points() % parts_.micro.group != 0;
    return is_shallow
               ? runs_
               : runs_.joined(whole_, packed_ != nullptr ? max_runs_per_packed_block : max_runs_per_block);
  }

  // Narrower blocks of B cost little, while more blocks of rows each pack B again. If it is packed already,
  // tasks divide the longer side, so that the shorter is what they all read.
  bool divides_rows() const {
    return packed_ != nullptr && whole_.points(dot_.rows) > whole_.points(dot_.columns);
  }

  Blocks column_blocks(std::int64_t cache_bytes) const {
    const std::int64_t panel = parts_.micro.panel_width;
    const std::int64_t fitting = cache_bytes / (depths_.max_points() * parts_.micro.term_bytes());
    const std::int64_t share =
        ceil_divide(whole_.points(dot_.columns), divides_rows() ? 1 : tasks_per_batch());
    const std::int64_t widest = std::min({fitting, round_up(share, divides_rows() ? panel : 1), max_columns});
    return {whole_, dot_.columns, std::max(widest / panel * panel, panel), panel};
  }

  Blocks row_blocks(int threads) const {
    const std::int64_t tasks =
        divides_rows() ? tasks_per_batch() : std::min<std::int64_t>(tasks_per_batch(), threads);
    const std::int64_t tallest = ceil_divide(whole_.points(dot_.rows), ceil_divide(tasks, columns_.count()));
    return {whole_, dot_.rows, carries_sums() ? std::min(tallest, max_carried_rows) : tallest,
            parts_.micro.tile_rows};
  }

  Box box_of(std::int64_t task) const {
    Box box = whole_;
    columns_.take(box, task);
    rows_.take(box, task);
    for (int axis = std::popcount(batch_axes_) - 1; axis >= 0; --axis) box.take_block(axis, 1, task);
    return box;
  }

  /// Returns where B goes on after the block.
  const std::byte* find_panels(const Box& block, std::int64_t depth, std::span<Panel> panels) const {
    const std::int64_t width = parts_.micro.panel_width;
    const std::int64_t first = block.start[last_bit(dot_.columns)];
    const std::int64_t count = ceil_divide(block.points(dot_.columns), width);
    for (std::int64_t i = 0; i < count; ++i) panels[i] = panels_.at(packed_, first + (i * width), depth);
    const std::int64_t end = depth + depth_of(block);
    return panels_.at(packed_, end < panels_.depth() ? first : first + ((count - 1) * width), end).data;
  }

  void run_task(std::int64_t task) const {
    const Microkernels& micro = parts_.micro;
    const Box box = box_of(task);
    const std::int64_t columns = box.points(dot_.columns);
    const Blocks strips(box, dot_.rows, packed_ != nullptr ? packed_strip_rows : strip_rows, micro.tile_rows);
    // One vector more keeps rows of C from sharing cache sets.
    const std::int64_t c_stride = round_up(columns, micro.panel_width) + micro.lanes;
    const std::int64_t c_rows = carries_sums() ? box.points(dot_.rows) : strips.max_points();
    const std::int64_t c_bytes = round_up(c_rows * c_stride * micro.element_bytes, 64);
    const std::int64_t b_bytes =
        packed_ != nullptr ? 0 : parts_.right.scratch_bytes(columns, depths_.max_points());
    const std::int64_t a_bytes = parts_.left.scratch_bytes(strips.max_points(), depths_.max_points());
    std::byte* const c = thread_scratch(c_bytes + b_bytes + std::max(a_bytes, b_bytes));
    std::byte* const b = c + c_bytes;
    std::byte* const staging = b + b_bytes;

    std::array<Panel, max_panels> panels;
    std::int64_t depth = 0;
    for (std::int64_t step = 0; step < depths_.count(); ++step) {
      const Box block = depths_.block(box, step);
      const std::byte* next = nullptr;
      if (packed_ != nullptr) {
        next = find_panels(block, depth, panels);
        depth += depth_of(block);
      } else {
        parts_.right.right(arguments_, block, whole_.points(dot_.rows), panels, b, staging);
      }
      Tile sums = {c};
      for (std::int64_t number = 0; number < strips.count(); ++number) {
        const Box strip = strips.block(block, number);
        const Product product = {.rows = strip.points(dot_.rows),
                                 .columns = columns,
                                 .depth = depth_of(strip),
                                 .a = parts_.left.left(arguments_, strip, staging),
                                 .b = panels,
                                 .c = static_cast<std::byte*>(sums.data),
                                 .c_stride = c_stride,
                                 .accumulates = step > 0,
                                 .b_next = number == 0 ? next : nullptr};
        micro.multiply(product, micro.elements(runs_.max_points()));
        if (step + 1 == depths_.count()) {
          strip.lay_out(dot_.rows, c_stride, sums.strides);
          strip.lay_out(dot_.columns, 1, sums.strides);
          parts_.epilogue.run(arguments_, strip, {sums});
        }
        if (carries_sums()) sums.data = product.c + (product.rows * c_stride * micro.element_bytes);
      }
    }
  }

  const Parts& parts_;
  const ir::Instruction& dot_ = parts_.dot;
  Arguments arguments_;
  const std::byte* packed_;
  const Panels& panels_;
  Box whole_;
  ir::AxisMask batch_axes_;
  std::int64_t wanted_tasks_;
  const Blocks& runs_ = panels_.runs();
  Blocks depths_ = depth_blocks();
  Blocks columns_;
  Blocks rows_;
};

class Contraction : public Routine {
 public:
  Contraction(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : Routine(kernel, min_task_work),
        parts_(this->kernel(), hardware),
        object_(code),
        cache_bytes_(hardware.working_set_bytes()) {
    TileKernel::attach(parts_.generated(), object_);
  }

  void run(Arguments arguments, int threads) const override {
    const Panels panels(kernel(), parts_.dot, parts_.micro, arguments);
    std::optional<PackedMatrix> whole;
    if (kernel().takes_packed && (panels.given() != nullptr || parts_.right.is_scattered()))
      whole.emplace(panels, threads);
    const std::byte* const packed = whole ? whole->data() : nullptr;
    // With nothing for each to pack, smaller tasks cost nothing.
    const std::int64_t tasks = task_count(arguments, threads, tasks_per_thread * (packed != nullptr ? 2 : 1));
    BlockedProduct(kernel(), parts_, cache_bytes_, arguments, panels, packed, tasks, threads).run();
  }

 private:
  Parts parts_;
  codegen::LoadedObject object_;
  std::int64_t cache_bytes_;
};

}  // namespace

std::string compile_contraction(const ir::Kernel& kernel, const Hardware& hardware) {
  return TileKernel::compile(Parts(kernel, hardware).generated(), hardware);
}

std::unique_ptr<Routine> load_contraction(const ir::Kernel& kernel, const std::string& code,
                                          const Hardware& hardware) {
  return std::make_unique<Contraction>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
