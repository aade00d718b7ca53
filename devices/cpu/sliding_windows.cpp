#include "devices/cpu/sliding_windows.h"

#include <algorithm>

#include "devices/codegen/scalar_ops.h"
#include "devices/cpu/loop_tasks.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/point.h"
#include "devices/cpu/tile_kernel.h"
#include "ir/slices.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

using codegen::Variable;

constexpr std::string_view function_name = "fold_windows";

/// Each fold has a tile, after the one before it. All these are in elements, but for the first.
struct TileLayout {
  std::int64_t bytes;
  std::int64_t line_pitch;  ///< It leaves room for the rows that are folded at once, before and after a line.
  std::int64_t row_pitch;
};

/// `offsets` has a list for each access, with an entry for each point of the listed axes.
using FoldFunction = void(const ir::Word* arguments, const Box* box, std::byte* tiles,
                          const TileLayout* layout, const std::int64_t* offsets);

/// If they share no taps, each has two vectors. That is enough to hide the latency of a multiply-add.
constexpr int max_rows_at_once = 4;
/// Of one row's code. Above it, there is enough to overlap within a row.
constexpr int max_unrolled_cost = 16;
constexpr std::int64_t tile_points = 8192;
constexpr std::int64_t max_columns = 128;
constexpr std::int64_t max_rows = 64;
constexpr int tasks_per_thread = 8;

/// The kernel taken apart.
struct Parts {
  /// The kernel must outlive it.
  explicit Parts(const ir::Kernel& kernel)
      : line_axis(std::max(kernel.outer_rank - 3, 0)),
        row_axis(kernel.outer_rank - 2),
        lane_axis(kernel.outer_rank - 1),
        listed_axes(kernel.inner_axes() & low_bits(kernel.rank() - (kernel.taps.count > 0 ? 1 : 0))),
        epilogue(kernel, tiled_axes()) {
    for (ValueId id = 0; id < kernel.value_count(); ++id) {
      if (!kernel.code[id].reduces()) continue;
      const auto tile = static_cast<int>(folds.size());
      epilogue.substitute(id, epilogue.load(tile, tiled_axes(), kernel.code[id].dtype));
      folds.push_back(id);
    }
    epilogue.copy_stores(ir::stores_of(kernel));
    if (ir::cost_of(kernel, ir::slice(kernel, folds)) <= max_unrolled_cost)
      rows_at_once = kernel.taps.count > 0 ? ir::Taps::rows : max_rows_at_once;
  }

  bool has_lines() const { return line_axis != row_axis; }
  std::vector<int> tiled_axes() const { return axes_of({low_bits(lane_axis + 1) & ~low_bits(line_axis)}); }

  int line_axis;  ///< That of the rows, if there is no other.
  int row_axis;
  int lane_axis;
  ir::AxisMask listed_axes;  ///< Those of the window that are not unrolled.
  int rows_at_once = 1;
  ir::Values folds;
  TileKernel epilogue;
};

class FoldWriter {
 public:
  FoldWriter(codegen::Builder& builder, const ir::Kernel& kernel, const Parts& parts,
             const Hardware& hardware)
      : builder_(builder),
        kernel_(kernel),
        parts_(parts),
        code_(ir::slice(kernel, parts.folds)),
        frame_{.builder = builder,
               .kernel = kernel,
               .varies = ir::varying_axes(kernel),
               .lane_axis = parts.lane_axis},
        rows_(parts.rows_at_once) {
    int widest = 4;
    for (const ValueId id : code_) widest = std::max(widest, size_of(kernel.code[id].dtype));
    lanes_ = hardware.properties.vector_lanes * 4 / widest;
  }

  void emit(std::span<const Value> parameters) {
    const Pointer arguments = builder_.pointer(parameters[0], DType::i64);
    for (int i = 0; i < kernel_.argument_count(); ++i) frame_.arguments.push_back((arguments + i).load());
    frame_.mapped_address = parameters[0];
    const Pointer box = builder_.pointer(parameters[1], DType::i64);
    const auto extent = [&](int axis) { return (box + (ir::max_axes + axis)).load(); };
    const Value lines = parts_.has_lines() ? extent(parts_.line_axis) : builder_.index(1);
    const Value height = extent(parts_.row_axis);
    const Value width = extent(parts_.lane_axis);
    tiles_ = builder_.pointer(parameters[2], DType::u8);
    const Pointer layout = builder_.pointer(parameters[3], DType::i64);
    tile_bytes_ = layout.load();
    const Value line_pitch = (layout + 1).load();
    row_pitch_ = (layout + 2).load();
    offsets_ = builder_.pointer(parameters[4], DType::i64);
    const Value zero = builder_.index(0);
    Point corner(frame_);
    listed_points_ = builder_.index(1);
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      corner.coordinates[axis] = axis < kernel_.outer_rank ? (box + axis).load() : zero;
      if (has_bit(parts_.listed_axes, axis)) listed_points_ = listed_points_ * frame_.extent(axis);
    }

    // A column goes through all lines and rows, since their windows overlap and their weights are the same.
    const auto fold_from = [&](Value column, int lanes, Value mask) {
      builder_.loop(zero, lines, [&](Value line) {
        builder_.loop(zero, height, builder_.index(rows_), [&](Value row) {
          // Rows that share taps have to be neighbours, so the last few start early. Others repeat the last.
          if (shares_taps()) row = lesser(row, height - rows_);
          Point first = corner;
          first.lanes = lanes;
          first.mask = mask;
          for (const auto& [axis, steps] :
               {std::pair(parts_.line_axis, line), {parts_.row_axis, row}, {parts_.lane_axis, column}}) {
            first.coordinates[axis] = first.coordinates[axis] + steps;
          }
          fold(first, shares_taps() ? builder_.index(rows_ - 1) : height - 1 - row,
               (line * line_pitch) + (row * row_pitch_) + column);
        });
      });
    };
    const int whole = shares_taps() ? lanes_ : 2 * lanes_;
    const Value tail = width - (width & (whole - 1));
    builder_.loop(zero, tail, builder_.index(whole), [&](Value column) { fold_from(column, whole, {}); });
    builder_.loop(tail, width, builder_.index(lanes_), [&](Value column) {
      fold_from(column, lanes_,
                builder_.lane_numbers(lanes_, DType::i32) < convert(width - column, DType::i32));
    });
  }

 private:
  using Sums = std::vector<Variable>;  ///< A row's, for each fold.

  bool shares_taps() const { return kernel_.taps.count > 0; }

  /// Leaves the folds of the rows from `first` on in their tiles, at `place`.
  void fold(const Point& first, Value last_row, Value place) {
    std::vector<Sums> sums(rows_);
    for (Sums& own : sums) {
      for (const ValueId id : parts_.folds)
        own.emplace_back(splat(identity_of(kernel_.code[id], builder_), first.lanes));
    }
    const int taps = std::max(kernel_.taps.count, 1);
    const int step = kernel_.taps.step;
    builder_.loop(builder_.index(0), listed_points_, [&](Value point) {
      // In the order of the pixels, so that each is loaded once and needs its register only briefly.
      for (int pixel = 0; pixel < ((rows_ - 1) * step) + taps; ++pixel) {
        for (int row = 0; row < rows_; ++row) {
          const int tap = pixel - (row * step);
          if (tap < 0 || tap >= taps) continue;
          add_term(first, offsets_at(point, lesser(builder_.index(row), last_row), tap, pixel), sums[row]);
        }
      }
    });
    for (int fold = 0; fold < std::ssize(parts_.folds); ++fold) {
      const DType dtype = kernel_.code[parts_.folds[fold]].dtype;
      const Pointer tile = (tiles_ + (tile_bytes_ * fold)).as(codegen::memory_dtype(dtype)) + place;
      for (int i = 0; i < rows_; ++i)
        (tile + (row_pitch_ * i)).store(codegen::to_memory(sums[i][fold].get(), dtype));
    }
  }

  /// For each access. Terms that share an element get the same expression, so the compiler loads it once.
  std::vector<Value> offsets_at(Value point, Value row, int tap, int pixel) const {
    std::vector<Value> offsets;
    for (int access = 0; access < std::ssize(kernel_.accesses); ++access) {
      const auto moves_along = [&](int axis) {
        return kernel_.accesses[access].strides[axis] != ir::Stride::zero;
      };
      const auto stride = [&](int axis) {
        return moves_along(axis) ? frame_.arguments[kernel_.stride_argument(access, axis)]
                                 : builder_.index(0);
      };
      const int last = kernel_.rank() - 1;
      const Value listed = std::ranges::any_of(axes_of({parts_.listed_axes}), moves_along)
                               ? (offsets_ + (listed_points_ * access) + point).load()
                               : builder_.index(0);
      const bool is_shared = shares_taps() && moves_along(parts_.row_axis) && moves_along(last);
      offsets.push_back(listed + (is_shared ? stride(last) * pixel
                                            : (stride(last) * tap) + (stride(parts_.row_axis) * row)));
    }
    return offsets;
  }

  void add_term(Point point, std::span<const Value> offsets, const Sums& sums) const {
    point.inner_offsets = offsets;
    for (const ValueId id : code_) {
      if (!kernel_.code[id].reduces()) point.run(id);
    }
    point.mask = {};  // Nothing reads the other lanes of the tile.
    for (std::size_t fold = 0; fold < sums.size(); ++fold)
      sums[fold].set(point.fold(parts_.folds[fold], sums[fold].get()));
  }

  codegen::Builder& builder_;
  const ir::Kernel& kernel_;
  const Parts& parts_;
  ir::Values code_;
  Frame frame_;
  int rows_;
  int lanes_;
  Pointer tiles_;
  Value row_pitch_;
  Value tile_bytes_;
  Pointer offsets_;
  Value listed_points_;
};

class SlidingWindows : public Routine {
 public:
  SlidingWindows(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : Routine(kernel, points_per_task(kernel) * 4),
        parts_(this->kernel()),
        object_(code),
        fold_(object_.find<FoldFunction>(function_name)),
        lanes_(hardware.properties.vector_lanes) {
    TileKernel::attach(std::array{&parts_.epilogue}, object_);
  }

  void run(Arguments arguments, int threads) const override {
    const Box whole = Box::of(kernel(), arguments);
    const Extents block = choose_block(whole);
    std::int64_t blocks = 1;
    for (int axis = 0; axis <= parts_.lane_axis; ++axis)
      blocks *= ceil_divide(whole.extents[axis], block[axis]);

    const std::int64_t points = whole.points(parts_.listed_axes);
    std::vector<std::int64_t> offsets(points * kernel().accesses.size());
    for (int access = 0; access < std::ssize(kernel().accesses); ++access) {
      list_offsets(kernel(), arguments, access, whole, parts_.listed_axes, &offsets[access * points]);
    }

    constexpr std::int64_t widest = sizeof(ir::Word);
    const std::int64_t row_pitch = block[parts_.lane_axis];
    const std::int64_t margin = (parts_.rows_at_once - 1) * row_pitch;
    const std::int64_t line_pitch = (block[parts_.row_axis] * row_pitch) + margin;
    const std::int64_t lines = parts_.has_lines() ? block[parts_.line_axis] : 1;
    const TileLayout layout = {((lines * line_pitch) + margin) * widest, line_pitch, row_pitch};
    const std::int64_t tasks = std::min(task_count(arguments, threads, tasks_per_thread), blocks);
    parallel_for(tasks, [&](std::int64_t task) {
      std::byte* const scratch = thread_scratch(layout.bytes * std::ssize(parts_.folds)) + (margin * widest);
      std::vector<Tile> tiles;
      for (std::int64_t fold = 0; fold < std::ssize(parts_.folds); ++fold) {
        Tile& tile = tiles.emplace_back(Tile{scratch + (fold * layout.bytes)});
        tile.strides[parts_.line_axis] = line_pitch;
        tile.strides[parts_.row_axis] = row_pitch;
        tile.strides[parts_.lane_axis] = 1;
      }
      for (std::int64_t number = task * blocks / tasks; number < (task + 1) * blocks / tasks; ++number) {
        const Box box = block_of(whole, block, number);
        fold_(arguments.data(), &box, scratch, &layout, offsets.data());
        parts_.epilogue.run(arguments, box, tiles, nullptr);
      }
    });
  }

 private:
  Extents choose_block(const Box& whole) const {
    Extents block;
    block.fill(1);
    std::int64_t room = tile_points;
    const auto take = [&](int axis, std::int64_t limit, std::int64_t multiple) {
      block[axis] = even_block(whole.extents[axis], std::min(limit, room), multiple);
      room /= block[axis];
    };
    take(parts_.lane_axis, max_columns, 2 * lanes_);
    take(parts_.row_axis, max_rows, parts_.rows_at_once);
    if (parts_.has_lines()) take(parts_.line_axis, room, 1);
    return block;
  }

  /// Neighbouring numbers go to one thread. Threads divide the longer side, as they did in the product that
  /// came before.
  Box block_of(Box box, const Extents& block, std::int64_t number) const {
    const int lanes = parts_.lane_axis;
    const bool divides_columns = box.extents[lanes] > box.points(low_bits(lanes));
    if (!divides_columns) box.take_block(lanes, block[lanes], number);
    for (int axis = parts_.row_axis; axis >= 0; --axis) box.take_block(axis, block[axis], number);
    if (divides_columns) box.take_block(lanes, block[lanes], number);
    return box;
  }

  Parts parts_;
  codegen::LoadedObject object_;
  FoldFunction* fold_;
  int lanes_;
};

}  // namespace

std::string compile_sliding_windows(const ir::Kernel& kernel, const Hardware& hardware) {
  Parts parts(kernel);
  codegen::Builder builder(hardware.machine);
  builder.define(function_name, 5, [&](std::span<const Value> parameters) {
    FoldWriter(builder, kernel, parts, hardware).emit(parameters);
  });
  TileKernel::define(std::array{&parts.epilogue}, builder, hardware);
  return builder.compile();
}

std::unique_ptr<Routine> load_sliding_windows(const ir::Kernel& kernel, const std::string& code,
                                              const Hardware& hardware) {
  return std::make_unique<SlidingWindows>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
