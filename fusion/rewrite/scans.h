#pragma once

#include "fusion/dataflow.h"
#include "ir/target.h"

// A scan runs in order along its axis, so a long one with few columns cannot keep a device busy. It is cut
// into blocks, whose totals are scanned first. Each block then starts from the total before it, all side by
// side.

namespace frit::fusion {

void block_scans(Dataflow& flow, const ir::Target& target);

}  // namespace frit::fusion
