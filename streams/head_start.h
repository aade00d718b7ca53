#pragma once

#include <frit/operation_ir.h>

#include "ir/window.h"

namespace frit::streams {

/// Ends a window early, so that the device runs a network's first layers while the host issues the next.
///
/// The cut comes before a product with a weight that is new to the window. There the last layer's epilogue is
/// complete, and its result has to be stored anyway. A loop over a few weights is never cut, and neither
/// sizes nor timing have a say.
class HeadStart {
 public:
  /// Takes a product that has a weight which the window has not seen, and returns whether to cut before it.
  bool cuts_before_weight(const ir::Window& window);

  void reset() { weights_ = 0; }

 private:
  int weights_ = 0;
};

/// Whether an input of a product is the same matrix for all of the other's batches.
bool is_weight(const OperationIr& product, int input);

}  // namespace frit::streams
