#pragma once

#include <map>
#include <optional>
#include <vector>

#include "fusion/dataflow.h"

// Buffers that a program puts together from pieces, as concatenation and padding do.

namespace frit::fusion {

struct Assembly {
  NodeId fill = none;
  std::vector<NodeId> writes;
  std::vector<NodeId> readers;
  bool is_regular = true;  ///< All writes are plain copies, and come before all reads.
};

/// For each buffer that is written in place.
std::map<BufferId, Assembly> find_assemblies(const Dataflow& flow);

/// Where a write lies in its buffer, which is seen as an array with an axis for each of the write's own. If
/// the write skips elements, the array has a last axis more, of which it takes one index.
struct Box {
  Space array;
  Sizes start;
  Sizes extents;

  /// The write's axes must be in the order of its strides.
  static std::optional<Box> of(const Space& space, const Affine& at, Size elements);

  /// A function over the write's axes, as one over the array's.
  Affine extended(Affine at) const;
  std::vector<Range> guard() const;
};

}  // namespace frit::fusion
