#pragma once

#include <vector>

#include "ir/slices.h"

// A kernel in `chain` form, taken apart. Attention is the usual case, so its names stand in brackets.
//
// The kernel's loop runs over the columns of a plane [keys], which may have rows too [queries]. For each tile
// of the plane:
//
//   producers   are dots that fill it, each over a depth of its own                    [q k']
//   the body    is elementwise code on it, and statistics that reduce its rows         [mask, max, exp, sum]
//   consumers   are dots that fold the body's values, each into a width of its own     [p v]
//
// Statistics and consumers carry their values from tile to tile, and the body sees those only through
// `running` and `previous`. After the loop, each ending stores what follows from them.
//
// The rows are the last outer axis. A consumer may also fold the rows, as the gradients of keys and values
// do. The rows are then the second inner axis, and there are no statistics.

namespace frit::ir {

struct Chain {
  static constexpr int no_axis = -1;
  /// The columns of any schedule's tiles are a multiple of it.
  static constexpr int least_tile = 64;

  explicit Chain(const Kernel& kernel);

  struct Ending {
    ValueId consumer;  ///< Whose axes its stores vary along; `no_value` for those of the statistics.
    Values stores;
  };

  std::vector<AxisMask> varies;
  int row_axis = no_axis;
  int column_axis = no_axis;
  Values producers;
  Values statistics;
  Values consumers;
  Values carried;  ///< The statistics and the consumers.
  Values body;     ///< In order, with the producers and the statistics.
  /// The statistics' comes last, since it may overwrite what the others load.
  std::vector<Ending> endings;
};

}  // namespace frit::ir
