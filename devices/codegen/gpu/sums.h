#pragma once

#include <functional>
#include <vector>

#include "devices/codegen/gpu/dialect.h"
#include "devices/codegen/gpu/parameters.h"

// How a block multiplies matrices. Both inputs lie in shared memory, a panel at a time, and the tile of sums
// is spread over the threads' registers. Either each thread multiplies out its own, or a warp does that for
// all its threads on tensor cores.

namespace frit::codegen::gpu {

/// `side` points across an input by `depth` along it, as they lie in shared memory.
struct PanelLayout {
  int side;
  int depth;
  DType dtype;
  bool runs_along_depth;  ///< Its lines do, and not across.

  /// Padded to spread a column over the banks, and to keep wide loads aligned.
  constexpr int pitch() const { return (runs_along_depth ? depth : side) + (wide_bytes / size_of(dtype)); }
  constexpr int bytes() const { return (runs_along_depth ? side : depth) * pitch() * size_of(dtype); }

  /// In elements, for a `Value` or a number.
  template <class Index>
  Index offset(Index across, Index deep) const {
    return runs_along_depth ? (across * pitch()) + deep : (deep * pitch()) + across;
  }
};

/// A panel in shared memory.
struct Lines {
  /// `memory` may be of any dtype.
  Lines(Pointer memory, const PanelLayout& layout);

  template <class Index>
  Pointer at(Index across, Index deep) const {
    return first + layout.offset(across, deep);
  }

  Pointer first;
  PanelLayout layout;
};

/// How a block's threads lie on its tile. Workers are warps if there is a unit, and else threads.
struct Blocking {
  const ir::TensorUnit* unit;
  DType dtype;  ///< Of the sums.
  ir::Tile tile;
  int workers_down;
  int workers_across;
  /// So many groups of workers each have sums for the whole tile, and take turns along the depth.
  int slices = 1;

  int threads(const Dialect& dialect) const {
    return workers_down * workers_across * slices * (unit != nullptr ? dialect.warp_width() : 1);
  }
  /// The neighbouring threads of a warp that have the same rows.
  int threads_across() const { return unit != nullptr ? 4 : workers_across; }

  /// For the input on that side, whose neighbours in memory may lie along the depth.
  PanelLayout layout(int side, int depth, bool runs_along_depth) const;
};

/// The rows or the columns of the tile that one thread has: runs of neighbours, a step apart.
struct Places {
  Value first;  ///< A u32.
  int count;
  int run;
  int step;

  /// Of its number `i`, from the first.
  int distance(int i) const { return (i / run * step) + (i % run); }
};

/// One thread's place in a block that multiplies.
struct Worker {
  Worker(Builder& builder, const Dialect& dialect, const Blocking& blocking);

  const Dialect& dialect;
  Blocking blocking;
  Value thread;  ///< A u32, as is the slice.
  Value slice;
  Places rows;
  Places columns;
};

/// One thread's part of a tile, all 0 at first. It refers to the worker.
class Sums {
 public:
  explicit Sums(const Worker& worker);

  const Variable& at(int row, int column) const { return sums_[(row * worker_.columns.count) + column]; }

  /// Over the depth of `right`.
  void add_products(const Lines& left, const Lines& right) const;

  /// For a unit of halves, and warps that have whole rows: a left input that the threads hold as they hold
  /// sums, packed as the unit takes it.
  using Packed = std::vector<std::array<Value, 4>>;
  static Packed pack(const Worker& worker, const std::function<Value(int row, int column)>& element);
  void add_products(const Packed& left, const Lines& right) const;

 private:
  void multiply_by_threads(const Lines& left, const Lines& right) const;
  std::array<Value, 4> load_square(const Lines& lines, int side, int square, int step) const;
  void multiply_by_warps(const std::function<std::array<Value, 4>(int square, int step)>& left,
                         const Lines& right) const;

  const Worker& worker_;
  std::vector<Variable> sums_;
};

}  // namespace frit::codegen::gpu
