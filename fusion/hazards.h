#pragma once

#include "fusion/cluster.h"

namespace frit::fusion {

/// Whether `node`, placed in the cluster of `follower`, could run there. Inside a kernel nothing orders the
/// points against each other, so the follower may only write in place what the node does not read, or reads
/// at the very same point.
bool can_share_kernel(const Dataflow& flow, const Node& node, const Placement& placement,
                      const Member& follower);

}  // namespace frit::fusion
