#include "devices/cpu/chain_worker.h"

#include <algorithm>
#include <cstring>

#include "devices/cpu/memory.h"

namespace frit::devices::cpu {
namespace {

using Dot = ChainParts::Dot;

class Worker {
 public:
  Worker(const ChainParts& parts, const ir::Kernel& kernel, Arguments arguments, const Box& whole,
         ChainCuts cuts)
      : parts_(parts),
        kernel_(kernel),
        arguments_(arguments),
        strip_(cuts.strip_rows),
        tile_(cuts.tile_columns) {
    lay_out(whole, cuts.task_rows, nullptr);
    lay_out(whole, cuts.task_rows, thread_scratch(scratch_used_));
  }

  void run(const Box& task) {
    task_ = task;
    start_sums(false);
    for (std::size_t i = 0; i < parts_.chain.statistics.size(); ++i) {
      const ir::Word identity = ir::identity_of(kernel_.code[parts_.chain.statistics[i]].op, parts_.dtype);
      if (bytes_ == sizeof identity) {
        std::fill_n(reinterpret_cast<ir::Word*>(columns_[i]), rows_of(task), identity);
      } else {
        std::fill_n(reinterpret_cast<std::uint32_t*>(columns_[i]), rows_of(task),
                    static_cast<std::uint32_t>(identity));
      }
    }
    for (std::int64_t column = 0; column < columns_of(task); column += tile_) {
      run_tile(task.narrowed(parts_.column_axis, column, tile_));
    }
    finish(task, false);
  }

 private:
  static constexpr std::size_t max_panels = ChainCuts::max_tile_columns / 4;

  /// A dot's share of the scratch.
  struct Memory {
    std::byte* packed = nullptr;
    std::array<Panel, max_panels> panels;
    std::byte* sums = nullptr;
    std::int64_t sums_stride = 0;
  };

  std::int64_t rows_of(const Box& box) const { return box.extents[parts_.strip_axis]; }
  std::int64_t columns_of(const Box& box) const { return box.extents[parts_.column_axis]; }
  std::int64_t start_within(const Box& outer, const Box& box, int axis) const {
    return box.start[axis] - outer.start[axis];
  }
  std::byte* at(std::byte* array, std::int64_t index) const { return array + (index * bytes_); }

  /// With room for a whole last vector of the body, and an odd number of cache lines.
  std::int64_t padded(std::int64_t count) const { return round_up(count, 64) + (64 / bytes_); }

  /// Without memory, it only measures.
  void lay_out(const Box& whole, std::int64_t most_rows, std::byte* memory) {
    scratch_used_ = 0;
    const auto take = [&](std::int64_t bytes) {
      const std::int64_t offset = std::exchange(scratch_used_, scratch_used_ + round_up(bytes, 64));
      return memory == nullptr ? nullptr : memory + offset;
    };
    const Box tile = whole.narrowed(parts_.column_axis, 0, tile_).narrowed(parts_.strip_axis, 0, strip_);
    std::int64_t staging =
        std::max(parts_.body.scratch_bytes(tile), parts_.probe ? parts_.probe->scratch_bytes(tile) : 0);
    const auto give = [&](const Dot& dot, Memory& own) {
      const auto bytes_of = [&](const std::optional<Packer>& packer, ir::AxisMask across) {
        return packer ? packer->scratch_bytes(tile.points(across), tile.points(dot.instruction.folded)) : 0;
      };
      const std::int64_t right = bytes_of(dot.right, dot.instruction.columns);
      own.packed = take(right);
      staging = std::max({staging, right, bytes_of(dot.left, dot.instruction.rows),
                          dot.loops ? dot.loops->scratch_bytes(tile) : 0});
    };
    for (std::size_t i = 0; i < producers_.size(); ++i) give(parts_.producers[i], producers_[i]);
    for (std::size_t i = 0; i < consumers_.size(); ++i) {
      const Dot& dot = parts_.consumers[i];
      give(dot, consumers_[i]);
      consumers_[i].sums_stride = round_up(whole.points(dot.instruction.columns), parts_.micro.lanes);
      consumers_[i].sums =
          take((parts_.folds_rows(dot) ? tile_ : most_rows) * consumers_[i].sums_stride * bytes_);
    }
    for (std::byte*& plane : planes_) plane = take(strip_ * plane_stride_ * bytes_);
    for (std::byte*& column : columns_) column = take(most_rows * bytes_);
    visible_ = take(padded(tile_));
    staging_ = take(staging);
  }

  Tile tile_of(std::byte* data, int row_axis, std::int64_t row_stride, int other_axis) const {
    Tile tile = {data};
    tile.strides[other_axis] = 1;
    tile.strides[row_axis] = row_stride;
    return tile;
  }
  Tile plane(int number) const {
    return tile_of(planes_[number], parts_.strip_axis, plane_stride_, parts_.column_axis);
  }
  Tile column(int number, std::int64_t row) const {
    return tile_of(at(columns_[number], row), parts_.strip_axis, 1, parts_.strip_axis);
  }
  Tile sums(std::size_t consumer, std::int64_t row) const {
    const Dot& dot = parts_.consumers[consumer];
    const Memory& own = consumers_[consumer];
    return tile_of(at(own.sums, row * own.sums_stride),
                   parts_.folds_rows(dot) ? parts_.column_axis : parts_.strip_axis, own.sums_stride,
                   last_bit(dot.instruction.columns));
  }

  /// Of the consumers that fold the rows, or of the others.
  void start_sums(bool fold_rows) {
    for (std::size_t i = 0; i < consumers_.size(); ++i) {
      if (parts_.folds_rows(parts_.consumers[i]) != fold_rows) continue;
      std::memset(consumers_[i].sums, 0,
                  (fold_rows ? tile_ : rows_of(task_)) * consumers_[i].sums_stride * bytes_);
    }
  }

  void finish(const Box& box, bool fold_rows) {
    for (const auto& [consumer, stores] : parts_.endings) {
      if ((consumer >= 0 && parts_.folds_rows(parts_.consumers[consumer])) != fold_rows) continue;
      tiles_.assign(1, consumer >= 0 ? sums(consumer, 0) : Tile());
      for (int i = 0; i < std::ssize(parts_.chain.statistics); ++i) tiles_.push_back(column(i, 0));
      stores.run(arguments_, box, tiles_, nullptr);
    }
  }

  void run_tile(const Box& tile) {
    start_sums(true);
    bool is_packed = parts_.is_flat();
    for (std::int64_t row = 0; row < rows_of(tile); row += strip_) {
      const Box strip = visible_part(tile.narrowed(parts_.strip_axis, row, strip_));
      if (columns_of(strip) <= 0) continue;
      if (!std::exchange(is_packed, true)) pack(tile);
      const std::int64_t first_column = start_within(tile, strip, parts_.column_axis);
      for (std::size_t i = 0; i < producers_.size(); ++i) produce(i, strip, first_column);
      tiles_.clear();
      for (int i = 0; i < parts_.plane_count; ++i) tiles_.push_back(plane(i));
      for (int i = 0; i < parts_.column_count; ++i) tiles_.push_back(column(i, row));
      parts_.body.run(arguments_, strip, tiles_, staging_);
      for (std::size_t i = 0; i < consumers_.size(); ++i) consume(i, strip, row, first_column);
    }
    finish(tile, true);
  }

  /// The strip from the panel of its first visible column to the last.
  Box visible_part(const Box& strip) const {
    if (!parts_.probe) return strip;
    const std::span<const std::byte> flags(visible_, columns_of(strip));
    const auto probe = [&](const Box& box) {
      parts_.probe->run(arguments_, box, {tile_of(visible_, parts_.column_axis, 1, parts_.column_axis)},
                        staging_);
    };
    // Mostly, one row sees both ends.
    probe(strip.narrowed(parts_.strip_axis, 0, 1));
    if (flags.front() != std::byte{0} && flags.back() != std::byte{0}) return strip;
    probe(strip);
    const std::int64_t first = std::ranges::find(flags, std::byte{1}) - flags.begin();
    const std::int64_t end = flags.rend() - std::find(flags.rbegin(), flags.rend(), std::byte{1});
    const std::int64_t panel = parts_.micro.panel_width;
    const std::int64_t start = first / panel * panel;
    return strip.narrowed(parts_.column_axis, start, round_up(end, panel) - start);
  }

  void pack_right(const Dot& dot, Memory& own, const Box& box, std::int64_t rows) const {
    dot.right.value().right(arguments_, box, rows, own.panels, own.packed, staging_);
  }

  void pack(const Box& tile) {
    for (std::size_t i = 0; i < producers_.size(); ++i) {
      pack_right(parts_.producers[i], producers_[i], tile, rows_of(tile));
    }
    for (std::size_t i = 0; i < consumers_.size(); ++i) {
      if (!parts_.folds_rows(parts_.consumers[i]))
        pack_right(parts_.consumers[i], consumers_[i], tile, rows_of(tile));
    }
  }

  void produce(std::size_t number, const Box& strip, std::int64_t first_column) const {
    const Dot& dot = parts_.producers[number];
    if (dot.loops) return dot.loops->run(arguments_, strip, {plane(dot.plane)}, staging_);
    parts_.micro.multiply(
        {.rows = rows_of(strip),
         .columns = columns_of(strip),
         .depth = strip.points(dot.instruction.folded),
         .a = dot.left.value().left(arguments_, strip, staging_),
         .b = std::span(producers_[number].panels).subspan(first_column / parts_.micro.panel_width),
         .c = planes_[dot.plane],
         .c_stride = plane_stride_,
         .accumulates = false},
        Microkernels::max_run);
  }

  /// The strip starts at `row` of the task, and at `first_column` of the tile.
  void consume(std::size_t number, const Box& strip, std::int64_t row, std::int64_t first_column) {
    const Dot& dot = parts_.consumers[number];
    Memory& own = consumers_[number];
    if (dot.loops) {
      const Tile decay = dot.decay >= 0 ? column(dot.decay, row) : Tile();
      return dot.loops->run(arguments_, strip, {plane(dot.plane), sums(number, row), decay}, staging_);
    }
    Product product = {.rows = rows_of(strip),
                       .columns = strip.points(dot.instruction.columns),
                       .depth = columns_of(strip),
                       .a = {planes_[dot.plane], plane_stride_, 1},
                       .b = own.panels,
                       .b_first = first_column,
                       .c = at(own.sums, row * own.sums_stride),
                       .c_stride = own.sums_stride,
                       .accumulates = true};
    if (parts_.folds_rows(dot)) {
      std::swap(product.rows, product.depth);
      std::swap(product.a.stride, product.a.depth_stride);
      product.b_first = 0;
      product.c = at(own.sums, first_column * own.sums_stride);
      pack_right(dot, own, strip, product.rows);
    }
    const bool has_sums = start_within(task_, strip, parts_.column_axis) > first_column;
    if (dot.decay >= 0 && has_sums) parts_.micro.scale_rows(product, at(columns_[dot.decay], row));
    parts_.micro.multiply(product, Microkernels::max_run);
  }

  const ChainParts& parts_;
  const ir::Kernel& kernel_;
  Arguments arguments_;
  std::int64_t bytes_ = parts_.micro.element_bytes;
  std::int64_t strip_;
  std::int64_t tile_;
  std::int64_t plane_stride_ = padded(tile_);
  Box task_;

  std::int64_t scratch_used_ = 0;
  std::vector<Memory> producers_{parts_.producers.size()};
  std::vector<Memory> consumers_{parts_.consumers.size()};
  std::vector<std::byte*> planes_ = std::vector<std::byte*>(parts_.plane_count);
  std::vector<std::byte*> columns_ = std::vector<std::byte*>(parts_.column_count);
  std::byte* visible_ = nullptr;
  std::byte* staging_ = nullptr;
  std::vector<Tile> tiles_;  ///< Kept to spare the heap.
};

}  // namespace

void work_on_chain(const ChainParts& parts, const ir::Kernel& kernel, Arguments arguments, ChainCuts cuts,
                   const std::function<std::optional<Box>()>& next_task) {
  Worker worker(parts, kernel, arguments, Box::of(kernel, arguments), cuts);
  while (const std::optional<Box> task = next_task()) worker.run(*task);
}

}  // namespace frit::devices::cpu
