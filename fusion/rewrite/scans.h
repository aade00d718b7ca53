#pragma once

#include "fusion/dataflow.h"
#include "ir/target.h"

// A scan runs in order along its axis, so a long one with few columns cannot keep a device busy. It is cut
// into blocks, which are scanned side by side and then combined with the running total of those before them.

namespace frit::fusion {

void block_scans(Dataflow& flow, const ir::Target& target);

}  // namespace frit::fusion
