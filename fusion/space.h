#pragma once

#include <span>
#include <utility>

#include "fusion/size.h"
#include "ir/kernel.h"
#include "support/inline_vector.h"

// Iteration spaces, and the affine functions over them that stand for all views.

namespace frit::fusion {

using ir::AxisMask;
using Sizes = InlineVector<Size, ir::max_axes>;
using AxisList = InlineVector<int, ir::max_axes>;

/// `offset + sum(index[k] * strides[k])`, in elements.
struct Affine {
  Size offset;
  Sizes strides;

  /// The axes with stride 0.
  AxisMask broadcast_axes() const;

  friend bool operator==(const Affine&, const Affine&) = default;
};

/// The functions over one space. Whatever changes its axes changes them too.
using Affines = std::span<Affine* const>;

struct Space {
  Sizes extents;
  AxisMask inner = 0;  ///< The axes that are folded, or walked in order.

  int rank() const { return extents.size(); }
  AxisMask all() const { return (1U << rank()) - 1; }
  AxisMask outer() const { return all() & ~inner; }
  Size count(AxisMask axes) const;
  Size count() const { return count(all()); }

  /// Numbers the points of `axes` in row-major order.
  Affine row_major(AxisMask axes) const;

  /// Row-major in the order of `like`'s strides, so that a copy between the two is contiguous where it can
  /// be.
  Affine dense_like(const Affine& like) const;

  /// `axes`, from the largest stride of `lead` to the smallest. Stride 0 counts as the largest.
  AxisList by_stride(AxisMask axes, const Affine& lead) const;

  /// The last of the longest.
  int longest_axis(AxisMask axes) const;

  /// Whether the axes that `at` varies along reach adjacent elements, each once.
  bool is_dense(const Affine& at) const;

  /// The axes along which `at` comes back to elements that it has reached already, as the positions and the
  /// taps of a sliding window do.
  AxisMask overlapping_axes(const Affine& at) const;

  /// The least and the greatest value of `at`.
  std::pair<Size, Size> bounds(const Affine& at) const;

  /// Keeps the listed axes, in that order.
  void select(const AxisList& axes, Affines affines);

  /// Turns an axis into two, the second of extent `factor`.
  void split(int axis, Size factor, Affines affines);

  /// Adds a last axis that nothing varies along.
  void append(Size extent, bool is_inner, Affines affines);

  /// Joins neighbouring axes of one kind wherever every function allows it.
  void coalesce(Affines affines);
};

inline AxisList operator+(AxisList first, const AxisList& second) {
  for (const int axis : second) first.push_back(axis);
  return first;
}

AxisList list_axes(AxisMask axes);

}  // namespace frit::fusion
