#pragma once

#include <memory>
#include <vector>

#include "fusion/cluster.h"
#include "ir/target.h"

// Finds the products whose results need never be whole: all that follows from them is elementwise work, a
// softmax along one axis, and further products that fold them. ir/chain.h has the words for the parts.
// Attention is such a chain, and so is its backward pass, however they are written.

namespace frit::fusion {

/// A cluster for each chain, for the partitioner to finish. It reorders the nodes so that each chain's are
/// next to each other.
std::vector<std::unique_ptr<Cluster>> find_chains(Dataflow& flow, const ir::Target& target);

}  // namespace frit::fusion
