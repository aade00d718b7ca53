#pragma once

#include "lowering.h"

namespace torch_frit::ops {

/// `x[a, :, b]` as an index along one axis. The indexed axes are brought together, and merged.
struct AdvancedIndex {
  /// An undefined entry of `indices` takes its whole axis. A mask is counted, which waits for it.
  AdvancedIndex(const Tensor& x, const Indices& indices);

  /// How the CPU lays out `x[indices]`.
  Layout result_layout() const;

  Tensors coordinates;  ///< For each indexed axis.
  Tensor grouped;       ///< A view of `x` whose indexed axes are `first` to `last`.
  int first = 0;
  int last = 0;
  Tensor positions;  ///< In the merged axis. An entry with any index out of range is out of range.
  Dims result_shape;
};

/// The coordinates of the elements that are not zero: a vector for each axis.
Tensors nonzero_coordinates(const Tensor& x);

}  // namespace torch_frit::ops
