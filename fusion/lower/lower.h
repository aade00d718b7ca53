#pragma once

#include <optional>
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

/// What a sort reads and writes. All are over its space, whose last axis is the inner one.
struct Sort {
  Space space;
  Size kept;
  Reference keys;
  Reference positions;
  std::optional<Reference> sorted_keys;
};
/// The launches of a sort, each with the ops and the reason of `model`.
std::vector<Draft> draft_sort(const Sort& sort, const Draft& model, const ir::Target& target, Dataflow& flow);

/// Makes a scan or a scatter parallel along its axis, where the target needs that.
std::vector<Draft> spread_sequence(Draft draft, const ir::Target& target, Dataflow& flow);

/// Turns the reduction of a whole axis, which `emit` makes of a fold of segments, into one for each of them.
void cut_into_segments(Draft& draft, const Node& fold);

/// For a contraction that `takes_packed`.
void choose_winograd(Draft& draft, const ir::Target& target);

// For a chain.
/// Fails, and leaves the draft in no useful state, if the plane depends on its statistics in any other way.
bool make_softmax_online(Draft& chain);
void mark_visible_tiles(Draft& chain);
std::vector<Draft> arrange_chain(Draft chain, const ir::Target& target);

void choose_tile(Draft& draft, const ir::Target& target);
/// Of a contraction whose tile is chosen.
Size count_tiles(const Draft& draft);
Size most_depth_chunks(const Draft& draft, const ir::Target& target);

std::vector<Draft> split_loop(Draft draft, const ir::Target& target, Dataflow& flow);

/// Whether it is columns that fold an input which overlaps itself, in one pass that stores nothing.
bool folds_a_window(const Draft& draft);
/// Sets the bound and the taps of such columns, if the window is small.
void mark_sliding_window(Draft& draft, const ir::Target& target);

}  // namespace frit::fusion
