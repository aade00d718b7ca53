#pragma once

#include <optional>

#include "fusion/dataflow.h"
#include "ir/target.h"

// Tells the pixels of a node from its channels. Nothing in a window says "image": it all follows from the
// strides of a convolution, which is a contraction whose input overlaps itself.

namespace frit::fusion {

/// Of a node's axes. The others are channels.
struct ImageAxes {
  AxisMask pixels = 0;  ///< A window's taps too.
  AxisMask images = 0;

  /// Of a node whose inputs all have their channels last, while its result is planar. Otherwise it has no
  /// pixels.
  static ImageAxes of_channels_last(const Node& node);

  AxisMask channels_of(const Space& space, const Affine& at) const {
    return space.all() & ~at.broadcast_axes() & ~pixels & ~images;
  }

  /// What would make neighbours of the channels that `at` reaches in a buffer. Nothing if they are neighbours
  /// already, or too few.
  std::optional<Interleaving> interleaving_for(const Space& space, const Affine& at, Size bytes, DType dtype,
                                               int min_channels) const;
};

struct Convolution {
  static std::optional<Convolution> of(const Node& node, const ir::Target& target);

  ImageAxes axes;
  int image;           ///< The input that overlaps itself.
  bool gives_weights;  ///< Its result varies along the taps, as a weight's gradient does.
  /// Its result has enough channels for the lanes. One with groups of a few is better off with pixels there.
  bool is_wide;
};

}  // namespace frit::fusion
