#pragma once

#include <span>

#include "devices/codegen/gpu/tile.h"
#include "ir/slices.h"

// How a block multiplies matrices. Its threads evaluate a panel of each input, prologue included, into shared
// memory, and then each multiplies out a few rows and columns of the result.

namespace frit::codegen::gpu {

/// Lines in shared memory, one for each step of depth.
struct Lines {
  Pointer first;
  int pitch;

  /// Padded to spread a column over the banks, and to keep wide loads aligned.
  static constexpr int pitch_for(int side) { return side + 4; }
  Pointer at(Value deep, Value across) const { return first + ((deep * pitch) + across); }
};

/// The sums of one thread, row by row.
class Sums {
 public:
  Sums(Builder& builder, const ir::MatrixUnit& unit);

  const Variable& at(int row, int column) const { return sums_[(row * unit_.columns) + column]; }
  /// Adds the products of `steps` lines, each of which starts at the thread's first row or column.
  void add_products(Lines left, Lines right, int steps) const;

 private:
  ir::MatrixUnit unit_;
  std::vector<Variable> sums_;
};

/// `side` points across an input by `depth` along it. Past the end they are 0, whatever the prologue gives.
class Panel {
 public:
  struct Shape {
    int side;
    int depth;
    int threads;
  };

  /// Where a panel begins: the block's batches, and the numbers of its first points.
  struct Origin {
    Pack batches;
    Value across;
    Value deep;
  };

  /// `thread` is a u32. It refers to the locator.
  Panel(const Locator& locator, ir::ValueId dot, int side, Shape shape, Value thread, Lines lines);

  /// Starts the loads of all the thread's elements, for `fill` to finish.
  Tile fetch(const Origin& origin) const {
    return fetch(origin, thread_, shape_.side * shape_.depth / shape_.threads);
  }
  void fill(Tile& tile) const { fill(tile, thread_); }

  /// Both, for a few elements at a time.
  void stage(const Origin& origin) const;

 private:
  struct Place {
    Value across;
    Value deep;
  };

  Place place_of(Value element) const;
  Tile fetch(const Origin& origin, Value first, int count) const;
  void fill(Tile& tile, Value first) const;

  const Locator& locator_;
  ir::DotInput input_;
  Shape shape_;
  Value thread_;
  Lines lines_;
};

}  // namespace frit::codegen::gpu
