#pragma once

#include <vector>

#include "fusion/dataflow.h"
#include "ir/target.h"

namespace frit::fusion {

/// What the partitioner, which walks from results to inputs, has to know about what lies behind a node.
struct Traits {
  /// No cone that costs more than this is ever computed twice.
  static constexpr int most_recomputed = 64;
  static constexpr int too_costly = most_recomputed + 1;

  /// Of computing one element from what is in memory anyway: simple instructions, and the bytes that all
  /// elements read.
  int cone_cost = too_costly;
  Size cone_bytes;

  /// The reduction whose results this node maps one to one, such as a row's variance for its square root.
  NodeId statistic_of = none;

  /// Of the nodes in a library's call, the last is stored, and each other one is computed for just one
  /// reader.
  bool ends_library_call = false;
  NodeId library_reader = none;

  // For a reduction:
  bool may_revisit_row = false;  ///< One kernel may reduce a row and then pass over it again.
  bool is_tiled = false;         ///< A contraction in which both inputs are reused.
  bool is_for_library = false;

  /// A bit for each input that a product wants to read where it lies. With a prologue, it would have to copy
  /// each window of a convolution, or could not feed its tensor cores straight from memory.
  std::uint32_t inputs_in_memory = 0;
};

Traits reduction_traits(const Node& node, NodeId id, const ir::Target& target);

std::vector<Traits> find_traits(const Dataflow& flow, const ir::Target& target);

}  // namespace frit::fusion
