#pragma once

#include <memory>
#include <vector>

#include "fusion/cluster.h"
#include "ir/target.h"

// Decides which nodes share a kernel.
//
// Nodes are visited from the last to the first, so that each knows all its uses: which kernels read it, and
// at which coordinates. Kernels that read it alike are merged first. Then it is computed again at each use if
// that is cheap; or else joins one reader that needs each element once, and is stored for the others; or else
// starts a kernel of its own. Softmax, the norms and matmul epilogues all follow from those rules, and none
// is named.
//
// A chain comes ready made. It takes over the kernels that only do elementwise work on its results, and its
// inputs join it as any others do.

namespace frit::fusion {

/// The kernels, in an order in which they can run. Without `fuse`, only nodes of one op share a kernel.
std::vector<std::unique_ptr<Cluster>> partition(const Dataflow& flow,
                                                std::vector<std::unique_ptr<Cluster>> chains,
                                                const ir::Target& target, bool fuse);

}  // namespace frit::fusion
