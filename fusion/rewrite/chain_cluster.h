#pragma once

#include <map>
#include <memory>

#include "fusion/cluster.h"
#include "ir/target.h"

// Lays the nodes of a would-be chain out over one space, and judges whether a kernel can and should run them.

namespace frit::fusion {

enum class Role : std::uint8_t {
  producer,
  plane,      ///< Elementwise, on what the producers give.
  statistic,  ///< A reduction of the plane.
  row,        ///< Elementwise, between a statistic and the plane.
  consumer,
};

/// Its first node is a producer. Null if they are no chain.
std::unique_ptr<Cluster> cluster_chain(const Dataflow& flow, const std::map<NodeId, Role>& roles,
                                       const ir::Target& target);

}  // namespace frit::fusion
