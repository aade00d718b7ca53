#pragma once

#include <vector>

#include "fusion/cluster.h"
#include "fusion/lower/draft.h"
#include "ir/target.h"

// From a cluster to kernels. Each step has a file, which says what it does and why.

namespace frit::fusion {

/// All the steps, in turn. It may add buffers.
std::vector<Draft> lower(Dataflow& flow, const Cluster& cluster, const ir::Target& target);

Draft emit(const Dataflow& flow, const Cluster& cluster, const ir::Target& target);

/// For any kernel but a chain.
void arrange_axes(Draft& draft, Cluster::Kind kind);

/// For a contraction that `takes_packed`.
void choose_winograd(Draft& draft, const ir::Target& target);

// For a chain.
/// Fails, and leaves the draft in no useful state, if the plane depends on its statistics in any other way.
bool make_softmax_online(Draft& chain);
void mark_visible_tiles(Draft& chain);
std::vector<Draft> arrange_chain(Draft chain, const ir::Target& target);

std::vector<Draft> split_loop(Draft draft, const ir::Target& target, Dataflow& flow);

/// Whether it is columns that fold an input which overlaps itself, in one pass that stores nothing.
bool folds_a_window(const Draft& draft);
/// Sets the bound and the taps of such columns, if the window is small.
void mark_sliding_window(Draft& draft, const ir::Target& target);

}  // namespace frit::fusion
