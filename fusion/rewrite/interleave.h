#pragma once

#include "fusion/dataflow.h"
#include "ir/target.h"

// Puts channels along the lanes from one convolution to the next, whatever strides the program gave them.
//
// A convolution of planar images works along lines of pixels, which are short, odd, and broken by padding.
// So it gets an interleaved home for its result, and so does every node that reads such a value and gives an
// image, until pixels or channels end. Each view of the value is mapped into that home. Copies between the
// two kinds of home are made where they meet, and are kept out of the interleaved kernels, which would have
// to gather. The program sees none of this: a result that outlives the window is planar again, unless the
// window was cut short. Then it stays as it is for the next, and the server mends it if anything else comes
// first.

namespace frit::fusion {

void interleave_channels(Dataflow& flow, const ir::Target& target, bool results_may_stay);

}  // namespace frit::fusion
