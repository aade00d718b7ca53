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
/// Each fold has a tile, after the one before it. Its rows are `pitch` elements apart. `offsets` has a list
/// for each access, with an entry for each point of the window.
using FoldFunction = void(const ir::Word* arguments, const Box* box, std::byte* tiles, std::int64_t pitch,
                          std::int64_t tile_bytes, const std::int64_t* offsets);

/// With two vectors each, enough to hide the latency of a multiply-add.
constexpr int max_rows_at_once = 4;
/// Of one row's code. Above it, there is enough to overlap within a row.
constexpr int max_unrolled_cost = 16;
constexpr std::int64_t tile_points = 4096;
constexpr std::int64_t max_columns = 512;
constexpr int tasks_per_thread = 8;

/// The kernel taken apart.
struct Parts {
  /// The kernel must outlive it.
  explicit Parts(const ir::Kernel& kernel)
      : row_axis(kernel.outer_rank - 2),
        lane_axis(kernel.outer_rank - 1),
        epilogue(kernel, {row_axis, lane_axis}) {
    for (ValueId id = 0; id < kernel.value_count(); ++id) {
      if (!kernel.code[id].reduces()) continue;
      const auto tile = static_cast<int>(folds.size());
      epilogue.substitute(id, epilogue.load(tile, std::array{row_axis, lane_axis}, kernel.code[id].dtype));
      folds.push_back(id);
    }
    epilogue.copy_stores(ir::stores_of(kernel));
  }

  int row_axis;
  int lane_axis;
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
        rows_(ir::cost_of(kernel, code_) <= max_unrolled_cost ? max_rows_at_once : 1) {
    int widest = 4;
    for (const ValueId id : code_) widest = std::max(widest, size_of(kernel.code[id].dtype));
    lanes_ = hardware.properties.vector_lanes * 4 / widest;
  }

  void emit(std::span<const Value> parameters) {
    const Pointer arguments = builder_.pointer(parameters[0], DType::i64);
    for (int i = 0; i < kernel_.argument_count(); ++i) frame_.arguments.push_back((arguments + i).load());
    frame_.mapped_address = parameters[0];
    const Pointer box = builder_.pointer(parameters[1], DType::i64);
    const Value height = (box + (ir::max_axes + parts_.row_axis)).load();
    const Value width = (box + (ir::max_axes + parts_.lane_axis)).load();
    tiles_ = builder_.pointer(parameters[2], DType::u8);
    pitch_ = bit_cast(parameters[3], DType::i64);
    tile_bytes_ = bit_cast(parameters[4], DType::i64);
    offsets_ = builder_.pointer(parameters[5], DType::i64);
    const Value zero = builder_.index(0);
    Point corner(frame_);
    points_ = builder_.index(1);
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      corner.coordinates[axis] = axis < kernel_.outer_rank ? (box + axis).load() : zero;
      if (axis >= kernel_.outer_rank) points_ = points_ * frame_.extent(axis);
    }

    // Rows are the inner loop, since their windows overlap and their weights are the same.
    const auto fold_from = [&](Value column, int lanes, Value mask) {
      builder_.loop(zero, height, builder_.index(rows_), [&](Value row) {
        std::vector<Point> points(rows_, corner);
        for (int i = 0; i < rows_; ++i) {
          points[i].lanes = lanes;
          points[i].mask = mask;
          points[i].coordinates[parts_.lane_axis] = corner.coordinates[parts_.lane_axis] + column;
          // Beyond the last row, the last is folded again.
          points[i].coordinates[parts_.row_axis] =
              corner.coordinates[parts_.row_axis] + lesser(row + i, height - 1);
        }
        fold(points, (row * pitch_) + column);
      });
    };
    const Value tail = width - (width & ((2 * lanes_) - 1));
    builder_.loop(zero, tail, builder_.index(2 * lanes_),
                  [&](Value column) { fold_from(column, 2 * lanes_, {}); });
    builder_.loop(tail, width, builder_.index(lanes_), [&](Value column) {
      fold_from(column, lanes_,
                builder_.lane_numbers(lanes_, DType::i32) < convert(width - column, DType::i32));
    });
  }

 private:
  using Sums = std::vector<Variable>;  ///< A row's, for each fold.

  /// Leaves the rows' folds in their tiles, from `place` on.
  void fold(const std::vector<Point>& rows, Value place) {
    std::vector<Sums> sums(rows_);
    for (Sums& own : sums) {
      for (const ValueId id : parts_.folds)
        own.emplace_back(splat(identity_of(kernel_.code[id], builder_), rows[0].lanes));
    }
    builder_.loop(builder_.index(0), points_, [&](Value point) { add_terms(rows, point, sums); });
    for (int fold = 0; fold < std::ssize(parts_.folds); ++fold) {
      const DType dtype = kernel_.code[parts_.folds[fold]].dtype;
      const Pointer first = (tiles_ + (tile_bytes_ * fold)).as(codegen::memory_dtype(dtype)) + place;
      for (int i = 0; i < rows_; ++i)
        (first + (pitch_ * i)).store(codegen::to_memory(sums[i][fold].get(), dtype));
    }
  }

  void add_terms(std::vector<Point> rows, Value point, std::span<const Sums> sums) {
    std::vector<Value> offsets;
    for (int access = 0; access < std::ssize(kernel_.accesses); ++access) {
      const auto moves = [](ir::Stride stride) { return stride != ir::Stride::zero; };
      const auto strides =
          std::span(kernel_.accesses[access].strides).subspan(kernel_.outer_rank, kernel_.inner_rank);
      offsets.push_back(std::ranges::any_of(strides, moves) ? (offsets_ + (points_ * access) + point).load()
                                                            : builder_.index(0));
    }
    for (int i = 0; i < rows_; ++i) {
      rows[i].inner_offsets = offsets;
      for (const ValueId id : code_) {
        if (kernel_.code[id].reduces()) continue;
        if (i > 0 && !has_bit(frame_.varies[id], parts_.row_axis)) {
          rows[i].define(id, rows[0].value(id));
        } else {
          rows[i].run(id);
        }
      }
      rows[i].mask = {};  // Nothing reads the other lanes of the tile.
      for (std::size_t fold = 0; fold < sums[i].size(); ++fold) {
        sums[i][fold].set(rows[i].fold(parts_.folds[fold], sums[i][fold].get()));
      }
    }
  }

  codegen::Builder& builder_;
  const ir::Kernel& kernel_;
  const Parts& parts_;
  ir::Values code_;
  Frame frame_;
  int rows_;
  int lanes_;
  Pointer tiles_;
  Value pitch_;
  Value tile_bytes_;
  Pointer offsets_;
  Value points_;  ///< Of a window.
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
    Extents block;
    block.fill(1);
    const std::int64_t pitch = even_block(whole.extents[parts_.lane_axis], max_columns, 2 * lanes_);
    const std::int64_t rows =
        even_block(whole.extents[parts_.row_axis], tile_points / pitch, max_rows_at_once);
    block[parts_.lane_axis] = pitch;
    block[parts_.row_axis] = rows;
    std::int64_t blocks = 1;
    for (int axis = 0; axis <= parts_.lane_axis; ++axis)
      blocks *= ceil_divide(whole.extents[axis], block[axis]);

    const std::int64_t points = whole.points(kernel().inner_axes());
    std::vector<std::int64_t> offsets(points * kernel().accesses.size());
    for (int access = 0; access < std::ssize(kernel().accesses); ++access) {
      list_offsets(kernel(), arguments, access, whole, kernel().inner_axes(), &offsets[access * points]);
    }

    const std::int64_t tile_bytes = rows * pitch * static_cast<std::int64_t>(sizeof(ir::Word));
    const std::int64_t tasks = std::min(task_count(arguments, threads, tasks_per_thread), blocks);
    parallel_for(tasks, [&](std::int64_t task) {
      std::byte* const scratch = thread_scratch(tile_bytes * std::ssize(parts_.folds));
      std::vector<Tile> tiles;
      for (std::int64_t fold = 0; fold < std::ssize(parts_.folds); ++fold) {
        Tile& tile = tiles.emplace_back(Tile{scratch + (fold * tile_bytes)});
        tile.strides[parts_.row_axis] = pitch;
        tile.strides[parts_.lane_axis] = 1;
      }
      for (std::int64_t number = task * blocks / tasks; number < (task + 1) * blocks / tasks; ++number) {
        Box box = whole;
        std::int64_t digits = number;
        for (int axis = parts_.lane_axis; axis >= 0; --axis) box.take_block(axis, block[axis], digits);
        fold_(arguments.data(), &box, scratch, pitch, tile_bytes, offsets.data());
        parts_.epilogue.run(arguments, box, tiles, nullptr);
      }
    });
  }

 private:
  Parts parts_;
  codegen::LoadedObject object_;
  FoldFunction* fold_;
  int lanes_;
};

}  // namespace

std::string compile_sliding_windows(const ir::Kernel& kernel, const Hardware& hardware) {
  Parts parts(kernel);
  codegen::Builder builder(hardware.machine);
  builder.define(function_name, 6, [&](std::span<const Value> parameters) {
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
