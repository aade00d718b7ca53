#pragma once

#include "fusion/group.h"

namespace frit::fusion {

/// Whether `node`, placed in the group of `follower`, could run there. Inside a kernel nothing orders the
/// points against each other, so the follower may only write in place what the node does not read, or reads
/// at the very same point.
bool can_share_kernel(const Graph& graph, const Node& node, const Placement& placement,
                      const Member& follower);

}  // namespace frit::fusion
