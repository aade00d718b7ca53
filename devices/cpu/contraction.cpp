#include "devices/cpu/contraction.h"

#include <algorithm>
#include <optional>

#include "devices/codegen/loaded_object.h"
#include "devices/cpu/contraction_parts.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/microkernel.h"
#include "ir/stages.h"
#include "support/arithmetic.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

/// The most terms that are summed in registers before they are added to C.
constexpr std::int64_t max_run = 256;
constexpr std::int64_t max_runs_per_block = 4;
/// With no more rows than this, the time goes into reading B, which is quicker in shallow blocks.
constexpr std::int64_t max_rows_shallow = 192;
constexpr std::int64_t max_columns = 512;
constexpr std::int64_t max_panels = max_columns / 4;
constexpr std::int64_t strip_rows = 48;
/// When sums are carried from one block of depth to the next, all a task's rows of C are in scratch.
constexpr std::int64_t max_carried_rows = 8 * strip_rows;
/// With no more rows than this, packing B costs more than it saves.
constexpr std::int64_t max_rows_unpacked = 12;
/// In multiply-adds: some ten microseconds.
constexpr std::int64_t min_task_work = 1 << 20;
constexpr int tasks_per_thread = 4;

/// One launch of a contraction.
template <class T>
class Product {
 public:
  /// It aims at `tasks` tasks, for `threads` threads.
  Product(const ir::Kernel& kernel, const ContractionParts& parts, const Microkernels<T>& micro,
          std::int64_t cache_bytes, Arguments arguments, std::int64_t tasks, int threads)
      : kernel_(kernel), parts_(parts), micro_(micro), arguments_(arguments), wanted_tasks_(tasks) {
    for (int axis = 0; axis < row_axis_; ++axis) batches_ *= whole_.extents[axis];
    for (; depth_axis_ > kernel.outer_rank && depth_pitch_ * whole_.extents[depth_axis_] <= max_run;
         --depth_axis_) {
      depth_pitch_ *= whole_.extents[depth_axis_];
    }
    for (int axis = kernel.outer_rank; axis < depth_axis_; ++axis) depth_rounds_ *= whole_.extents[axis];
    choose_blocks(cache_bytes, threads);
  }

  void run() const {
    const std::int64_t tasks = batches_ * row_blocks() * column_blocks();
    const std::int64_t groups = std::min(wanted_tasks_, tasks);
    parallel_for(groups, [&](std::int64_t group) {
      for (std::int64_t task = group * tasks / groups; task < (group + 1) * tasks / groups; ++task) {
        run_task(task);
      }
    });
  }

 private:
  std::int64_t rows() const { return whole_.extents[row_axis_]; }
  std::int64_t columns() const { return whole_.extents[column_axis_]; }
  std::int64_t row_blocks() const { return ceil_divide(rows(), row_block_); }
  std::int64_t column_blocks() const { return ceil_divide(columns(), column_block_); }
  std::int64_t panel_width() const { return std::int64_t{micro_.lanes} * micro_.max_vectors; }
  std::int64_t block_depth() const { return depth_block_ * depth_pitch_; }
  std::int64_t depth_blocks() const {
    return depth_rounds_ * ceil_divide(whole_.extents[depth_axis_], depth_block_);
  }
  bool carries_sums() const { return depth_blocks() > 1; }

  // Narrower blocks of B cost little, while more blocks of rows each pack B again.
  void choose_blocks(std::int64_t cache_bytes, int threads) {
    const std::int64_t depth = whole_.extents[depth_axis_];
    run_ = even_block(depth, max_run / depth_pitch_, 1);
    // Where A runs across the depth, each step touches a new cache line, and they must all stay in L1.
    const bool is_shallow = rows() <= max_rows_shallow || !parts_.left.runs_along_depth;
    depth_block_ = is_shallow ? run_ : even_block(depth, max_runs_per_block * run_, run_);
    const std::int64_t parts = ceil_divide(wanted_tasks_, batches_);
    const std::int64_t fitting = cache_bytes / (block_depth() * static_cast<std::int64_t>(sizeof(T)));
    const std::int64_t widest = std::min({fitting, ceil_divide(columns(), parts), max_columns});
    column_block_ = even_block(columns(), widest / panel_width() * panel_width(), panel_width());
    const std::int64_t tallest =
        ceil_divide(rows(), ceil_divide(std::min<std::int64_t>(parts, threads), column_blocks()));
    row_block_ = even_block(rows(), carries_sums() ? std::min(tallest, max_carried_rows) : tallest,
                            Microkernels<T>::max_rows);
  }

  /// A matrix that the microkernel reads: its stride along its own outer axis, and along the depth.
  struct Matrix {
    const T* data;
    std::int64_t stride;
    std::int64_t depth_stride;
  };

  /// The factor as it lies in memory, if it is a bare load whose inner axes run on as one.
  std::optional<Matrix> bare(const Factor& factor, int own_axis, const Box& box) const {
    if (!factor.bare_load) return std::nullopt;
    const auto stride = [&](int axis) {
      return static_cast<std::int64_t>(arguments_[kernel_.stride_argument(factor.bare_load->slot, axis)]);
    };
    for (int axis = depth_axis_ + 1; axis < kernel_.rank(); ++axis) {
      if (stride(axis - 1) != stride(axis) * whole_.extents[axis]) return std::nullopt;
    }
    return Matrix{reinterpret_cast<const T*>(base_at(kernel_, arguments_, *factor.bare_load, box)),
                  stride(own_axis), stride(kernel_.rank() - 1)};
  }

  /// Runs a prologue. `pitch` is the tile's stride along the depth if the factor runs along its own axis.
  Matrix pack(const TileMap& map, bool runs_along_depth, int own_axis, const Box& box, T* tile,
              std::int64_t pitch) const {
    Extents strides{};
    std::int64_t stride = runs_along_depth ? 1 : pitch;
    for (int axis = kernel_.rank() - 1; axis >= depth_axis_; --axis) {
      strides[axis] = stride;
      stride *= box.extents[axis];
    }
    strides[own_axis] = runs_along_depth ? stride : 1;
    map.run(kernel_, arguments_, box, tile, strides);
    return {tile, strides[own_axis], strides[kernel_.rank() - 1]};
  }

  Matrix left_strip(const Box& box, T* scratch) const {
    const Factor& left = parts_.left;
    if (const std::optional<Matrix> matrix = bare(left, row_axis_, box)) return *matrix;
    return pack(left.pack.value(), left.runs_along_depth, row_axis_, box, scratch, strip_rows);
  }

  Matrix right_panel(const Box& box, T* panel, T* scratch) const {
    const Factor& right = parts_.right;
    const std::int64_t width = box.extents[column_axis_];
    const std::int64_t pitch = round_up(width, micro_.lanes);
    const std::int64_t depth = box.extents[depth_axis_] * depth_pitch_;
    const std::optional<Matrix> matrix = bare(right, column_axis_, box);
    if (matrix && width == pitch && matrix->stride == 1 &&
        (rows() <= max_rows_unpacked || matrix->depth_stride == pitch)) {
      return *matrix;
    }
    // Whatever was in the unused lanes might be subnormal, and slow.
    if (width != pitch) std::fill_n(panel, depth * pitch, T{0});
    if (!right.runs_along_depth) return pack(right.pack.value(), false, column_axis_, box, panel, pitch);
    const Matrix source = matrix ? *matrix : pack(right.pack.value(), true, column_axis_, box, scratch, 0);
    micro_.transpose(source.data, source.stride, panel, pitch, width, depth);
    return {panel, 1, pitch};
  }

  Box box_of(std::int64_t task) const {
    Box box = whole_;
    box.take_block(column_axis_, column_block_, task);
    box.take_block(row_axis_, row_block_, task);
    for (int axis = row_axis_ - 1; axis >= 0; --axis) box.take_block(axis, 1, task);
    return box;
  }

  Box depth_block_of(Box box, std::int64_t number) const {
    box.take_block(depth_axis_, depth_block_, number);
    for (int axis = depth_axis_ - 1; axis >= kernel_.outer_rank; --axis) box.take_block(axis, 1, number);
    return box;
  }

  void run_task(std::int64_t task) const {
    const Box box = box_of(task);
    // One vector more keeps rows of C from sharing cache sets.
    const std::int64_t c_pitch = column_block_ + micro_.lanes;
    const std::int64_t c_size = (carries_sums() ? row_block_ : strip_rows) * c_pitch;
    const std::int64_t b_size = block_depth() * column_block_;
    const std::int64_t staging_size = block_depth() * std::max(strip_rows, panel_width());
    T* const c = reinterpret_cast<T*>(thread_scratch((c_size + b_size + staging_size) * sizeof(T)));
    T* const b = c + c_size;
    T* const staging = b + b_size;

    for (std::int64_t step = 0; step < depth_blocks(); ++step) {
      const Box block = depth_block_of(box, step);
      std::array<Matrix, max_panels> panels;
      for (std::int64_t column = 0; column < block.extents[column_axis_]; column += panel_width()) {
        panels[column / panel_width()] = right_panel(block.narrowed(column_axis_, column, panel_width()),
                                                     b + (column * block_depth()), staging);
      }
      for (std::int64_t row = 0; row < block.extents[row_axis_]; row += strip_rows) {
        const Box strip = block.narrowed(row_axis_, row, strip_rows);
        T* const c_strip = carries_sums() ? c + (row * c_pitch) : c;
        multiply(strip, left_strip(strip, staging), panels, c_strip, c_pitch, step > 0);
        if (step + 1 < depth_blocks()) continue;
        Extents strides{};
        strides[row_axis_] = c_pitch;
        parts_.epilogue.run(kernel_, arguments_, strip, c_strip, strides);
      }
    }
  }

  void multiply(const Box& strip, const Matrix& a, std::span<const Matrix> panels, T* c, std::int64_t c_pitch,
                bool accumulates) const {
    const std::int64_t height = strip.extents[row_axis_];
    const std::int64_t width = strip.extents[column_axis_];
    const std::int64_t tile_rows = even_block(height, Microkernels<T>::max_rows, 1);
    const std::int64_t depth = strip.extents[depth_axis_] * depth_pitch_;
    const std::int64_t run = run_ * depth_pitch_;
    TileProduct<T> tile = {
        .a_row_stride = a.stride, .a_depth_stride = a.depth_stride, .c_row_stride = c_pitch};
    const Matrix* panel = panels.data();
    for (std::int64_t column = 0; column < width; column += panel_width(), ++panel) {
      const std::int64_t vectors = ceil_divide(std::min(width - column, panel_width()), micro_.lanes);
      tile.b_depth_stride = panel->depth_stride;
      for (std::int64_t row = 0; row < height; row += tile_rows) {
        tile.c = c + (row * c_pitch) + column;
        for (std::int64_t first = 0; first < depth; first += run) {
          tile.depth = std::min(run, depth - first);
          tile.a = a.data + (row * a.stride) + (first * a.depth_stride);
          tile.b = panel->data + (first * panel->depth_stride);
          tile.accumulates = accumulates || first > 0;
          micro_.multiply[std::min(tile_rows, height - row) - 1][vectors - 1](tile);
        }
      }
    }
  }

  const ir::Kernel& kernel_;
  const ContractionParts& parts_;
  const Microkernels<T>& micro_;
  Arguments arguments_;
  std::int64_t wanted_tasks_;
  int row_axis_ = kernel_.outer_rank - 2;
  int column_axis_ = kernel_.outer_rank - 1;
  /// The inner axis that is cut into blocks. Those before it are taken an index at a time, and those after it
  /// whole.
  int depth_axis_ = kernel_.rank() - 1;
  Box whole_ = Box::of(kernel_, arguments_);
  std::int64_t batches_ = 1;
  std::int64_t depth_rounds_ = 1;  ///< The points of the inner axes before it,
  std::int64_t depth_pitch_ = 1;   ///< and after it.
  std::int64_t row_block_ = 0;
  std::int64_t column_block_ = 0;
  std::int64_t depth_block_ = 0;
  std::int64_t run_ = 0;  ///< In indices of the depth axis, as is the block, which is a multiple.
};

template <class T>
class Contraction : public Routine {
 public:
  Contraction(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : Routine(kernel, min_task_work),
        parts_(kernel),
        object_(code),
        micro_(microkernels_for<T>(hardware.vector_unit)),
        cache_bytes_(hardware.working_set_bytes()) {
    for (const auto& [name, map] : parts_.maps()) map->attach(object_.find<KernelFunction>(name));
  }

  void run(Arguments arguments, int threads) const override {
    const std::int64_t tasks = task_count(arguments, threads, tasks_per_thread);
    Product<T>(kernel(), parts_, micro_, cache_bytes_, arguments, tasks, threads).run();
  }

 private:
  ContractionParts parts_;
  codegen::LoadedObject object_;
  Microkernels<T> micro_;
  std::int64_t cache_bytes_;
};

}  // namespace

std::string compile_contraction(const ir::Kernel& kernel, const Hardware& hardware) {
  codegen::Builder builder(hardware.machine);
  ContractionParts parts(kernel);
  for (const auto& [name, map] : parts.maps()) define_kernel(builder, name, map->kernel(), hardware, false);
  return builder.compile();
}

std::unique_ptr<Routine> load_contraction(const ir::Kernel& kernel, const std::string& code,
                                          const Hardware& hardware) {
  if (kernel.code[ir::first_reduction(kernel)].dtype == DType::f32) {
    return std::make_unique<Contraction<float>>(kernel, code, hardware);
  }
  return std::make_unique<Contraction<double>>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
