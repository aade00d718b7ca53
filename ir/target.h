#pragma once

#include <cstdint>
#include <vector>

#include "ir/op_table.h"

namespace frit::ir {

/// The facts about a device that shape a plan.
struct Target {
  /// The longest row that one kernel may reduce and then pass over again.
  std::int64_t max_fused_row = 1 << 16;

  /// A reduction is split into parts until it has this many rows or columns, to keep the device busy...
  std::int64_t parallel_rows = 16;
  std::int64_t parallel_columns = 1 << 14;
  /// ...but no part of a row or column is shorter than this.
  std::int64_t min_row_part = 1 << 14;
  std::int64_t min_column_part = 128;

  /// A long scan of fewer columns than `parallel_scans` is cut into blocks. Their length is no power of two,
  /// so that they fall in different cache sets.
  std::int64_t scan_block = 1008;
  std::int64_t parallel_scans = 1024;

  /// Ascending bounds on a row's length. A kernel in `rows` form is compiled for the first that holds.
  std::vector<int> row_classes;

  /// A float contraction of at least this many multiply-adds is left bare (two loads and a store) for a
  /// library to run. 0 means never.
  std::int64_t library_contraction_work = 0;

  bool has_f64 = true;

  /// For a device that runs bands, the most that a kernel in one may read again for each slice. Otherwise 0.
  std::int64_t max_band_shared_bytes = 0;

  /// What an op's running value is kept in. A schedule keeps the error of a reducing sum from growing with
  /// its length, but scans and products have only a wider dtype for that.
  DType accumulator_dtype(OpCode code, DType dtype) const {
    const bool drifts =
        code == OpCode::reduce_product || code == OpCode::scan_product || code == OpCode::scan_sum;
    return drifts && dtype == DType::f32 && has_f64 ? DType::f64 : compute_dtype(dtype);
  }
};

}  // namespace frit::ir
