#pragma once

#include <optional>

#include "fusion/dataflow.h"

// Tells the pixels of a node from its channels. Nothing in a window says "image": it all follows from the
// strides of a convolution, which is a contraction whose input overlaps itself.

namespace frit::fusion {

/// Of a node's axes. The others are channels.
struct ImageAxes {
  AxisMask pixels = 0;  ///< A window's taps too.
  AxisMask images = 0;

  AxisMask channels_of(const Space& space, const Affine& at) const {
    return space.all() & ~at.broadcast_axes() & ~pixels & ~images;
  }

  /// What would make neighbours of the channels that `at` reaches in a buffer. Nothing if they are neighbours
  /// already, or too few.
  std::optional<Interleaving> interleaving_for(const Space& space, const Affine& at, Size bytes, DType dtype,
                                               int min_channels) const;
};

struct Convolution {
  static std::optional<Convolution> of(const Node& node);

  ImageAxes axes;
  int image;           ///< The input that overlaps itself.
  bool gives_weights;  ///< Its result varies along the taps, as a weight's gradient does.
  Size lanes;          ///< The extent of the result's last axis of channels; 1 if it has none.
};

}  // namespace frit::fusion
