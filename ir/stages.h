#pragma once

#include <vector>

#include "ir/slices.h"

// Orders the code of a map, rows or columns into stages. Every schedule runs the same sequence at each outer
// point:
//
//   for each stage:  its outer values;  then one pass over the inner axes
//   the final outer values;  the outer stores
//
// Softmax, for one, has a stage for the maximum, one for the sum, and one that stores.

namespace frit::ir {

struct Stage {
  /// Values that do not vary along the inner axes, and whose reductions finished in earlier stages.
  std::vector<ValueId> outer;
  /// What one inner point computes, in order, with its reductions and stores. It reads outer values, and
  /// inner values that an earlier stage kept.
  std::vector<ValueId> inner;
  /// The inner values that later stages read and do not compute again.
  std::vector<ValueId> kept;
};

struct Stages {
  std::vector<AxisMask> varies;  ///< For each value, the axes that it varies along.
  std::vector<Stage> passes;
  std::vector<ValueId> finish;  ///< The outer values left after the last pass, then the outer stores.
};

/// With `keep_rows`, a computed value that varies along the last axis is kept for the later stages that need
/// it. Everything else, loads included, is repeated in each stage.
Stages order_stages(const Kernel& kernel, bool keep_rows);

}  // namespace frit::ir
