#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/kernel.h"
#include "ir/op_table.h"

namespace frit::ir {

/// A way in which a device multiplies matrices: a tile of the result that stays in one thread's registers.
struct MatrixUnit {
  DType dtype;  ///< Of the sums.
  int rows;
  int columns;  ///< Also the width of the panels that the right input is packed in.
  /// Narrower ones are packed in groups along the depth, each of the size of a sum, as dot instructions take
  /// them. Inputs that no unit takes are widened as they are packed.
  std::array<DType, 2> inputs = {dtype, dtype};
};

/// Null if there is none.
constexpr const MatrixUnit* find_unit(std::span<const MatrixUnit> units, DType dtype,
                                      std::array<DType, 2> inputs) {
  const auto found = std::ranges::find_if(
      units, [&](const MatrixUnit& unit) { return unit.dtype == dtype && unit.inputs == inputs; });
  return found == units.end() ? nullptr : &*found;
}
constexpr const MatrixUnit* find_unit(std::span<const MatrixUnit> units, DType dtype) {
  return find_unit(units, dtype, {dtype, dtype});
}

/// An instruction of tensor cores. A warp multiplies 16 rows by 8 columns, over a depth of 32 bytes.
struct TensorUnit {
  static constexpr int rows = 16;
  static constexpr int columns = 8;
  static constexpr int depth_bytes = 32;

  DType dtype;  ///< Of the sums.
  std::array<DType, 2> inputs;
  Precision precision;  ///< With which it takes any inputs of a `dot` of its dtype.
  std::string_view intrinsic;
};

/// The facts about a device that shape a plan.
struct Target {
  std::span<const MatrixUnit> matrix_units;
  bool has_tensor_cores = false;
  /// The tiles that a contraction may be compiled for, the largest first. Empty if the schedule needs none.
  std::vector<Tile> product_tiles;
  /// A contraction takes a smaller tile, or has its depth split, until it has this many.
  std::int64_t parallel_tiles = 1;
  /// If not 0, the side of the tiles in which a map turns an input that is transposed.
  int turned_tile = 0;

  /// The longest row that one kernel may reduce and then pass over again.
  std::int64_t max_fused_row = 1 << 16;
  /// The fewest rows that it takes, if they are long enough to be split into chunks.
  std::int64_t min_fused_rows = 1;

  /// A reduction is split into chunks until it has this many rows or columns, to keep the device busy...
  std::int64_t parallel_rows = 16;
  std::int64_t parallel_columns = 1 << 14;
  std::int64_t parallel_flat_chains = 16;  ///< Other chains count each tile of rows as a row.
  /// ...but no chunk of a row, a column, a chain's loop or a product's depth is shorter than this.
  std::int64_t min_row_chunk = 1 << 14;
  std::int64_t min_column_chunk = 128;
  std::int64_t min_chain_chunk = 1024;
  std::int64_t min_depth_chunk = 256;
  /// Chunks along memory are a multiple of it, which keeps wide accesses aligned.
  int chunk_multiple = 1;

  /// A long scan of fewer columns than `parallel_scans` is cut into blocks. Their length is no power of two,
  /// so that they fall in different cache sets.
  std::int64_t scan_block = 1008;
  std::int64_t parallel_scans = 1024;
  /// Whether threads can share the axis of a scan or a scatter.
  bool shares_sequences = false;
  /// If not 0, the longest group that one launch sorts from nothing. Longer ones take merges.
  int sort_tile = 0;

  /// Ascending bounds on a row's length. A kernel in `rows` form is compiled for the first that holds.
  std::vector<int> row_classes;
  /// The same for the widths of a chain. The last is the most that one may have, as a depth too.
  std::vector<int> width_classes = {256};
  /// A chain with no more rows than this takes them as batches.
  std::int64_t max_flat_rows = 1;
  /// Whether one kernel may fold a plane along both its rows and its columns. One thread then does the plane.
  bool folds_both_ways = true;

  /// Independent launches of one kernel become parts of one, if none has more points than this.
  std::int64_t max_part_points = 1 << 18;
  /// If not 0, the most arguments that a launch can pass.
  int max_launch_arguments = 0;

  /// The least multiply-adds of a product that a library runs. 0 means that there is no library.
  std::int64_t min_library_work = 0;
  /// Whether it is installed. It is large, so nobody asks before a product needs it.
  std::function<bool()> has_library = [] { return true; };

  /// Whether lanes that lie two apart, or backwards, are better loaded as runs and shuffled.
  bool shuffles_lanes = false;
  /// Whether a product's right input is worth packing once for many launches.
  bool packs_weights = false;
  /// The fewest channels that are interleaved to lie along the lanes. 0 means that none are.
  int min_interleaved_channels = 0;
  /// Whether a storage may stay so from one window to the next, which needs `Backend::make_planar`.
  bool keeps_interleaved = false;
  /// If not 0, a sliding window of up to this many points is folded in registers.
  int max_window_points = 0;
  /// The fewest channels, in and out, of a convolution by Winograd's method. 0 means that there is none.
  int min_winograd_channels = 0;

  bool has_f64 = true;
  bool has_64_bit_atomics = true;

  /// For a device that runs bands, the most that a kernel in one may read again for each slice. Otherwise 0.
  std::int64_t max_band_shared_bytes = 0;

  /// What an op's running value is kept in. A schedule keeps the error of a reducing sum from growing with
  /// its length, but scans and products have only a wider dtype for that.
  DType accumulator_dtype(OpCode code, DType dtype) const {
    const bool drifts = info_of(code).combiner == OpCode::multiply || code == OpCode::scan_sum;
    return drifts && dtype == DType::f32 && has_f64 ? DType::f64 : compute_dtype(dtype);
  }
};

}  // namespace frit::ir
