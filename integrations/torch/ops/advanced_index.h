#pragma once

#include "lowering.h"

namespace torch_frit::ops {

/// `x[a, :, b]` as an index along one axis. That axis is a line through the memory of `x`, with a step that
/// divides the strides of all the indexed ones, so nothing is copied to merge them.
class AdvancedIndex {
 public:
  /// An undefined entry of `indices` takes its whole axis. A mask is counted, which waits for it.
  AdvancedIndex(const Tensor& x, const Indices& indices);

  Tensor picked() const;

  /// The same places for a write, as the operands of a scatter.
  struct Write {
    Tensor destination;
    int axis;
    Tensor positions;
    Tensor values;
  };
  /// `values` has the result's shape, and is not empty.
  Write for_scatter(const Tensor& values) const;

  /// How the CPU lays out `x[indices]`.
  Layout result_layout() const;

  Dims result_shape;

 private:
  /// A view of `x` with the line in place of the indexed axes, and the positions along that.
  struct Line {
    Tensor view;
    Tensor positions;
  };
  /// Those of the other axes that are `merged` join it, and the positions then have the result's rank.
  Line line(std::uint32_t merged) const;

  Tensors coordinates_;  ///< For each indexed axis.
  Tensor grouped_;       ///< A view of `x` whose indexed axes are `first_` to `last_`.
  int first_ = 0;
  int last_ = 0;
  Dims index_shape_;
};

/// The coordinates of the elements that are not zero: a vector for each axis.
Tensors nonzero_coordinates(const Tensor& x);

}  // namespace torch_frit::ops
