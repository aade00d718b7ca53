#pragma once

#include "fusion/dataflow.h"

// A padded image that has to be stored is a fill, and then a write of nearly all of it. Here the fill shrinks
// to the margins, so that the image goes through memory once.

namespace frit::fusion {

void trim_fills_to_margins(Dataflow& flow);

}  // namespace frit::fusion
