#pragma once

#include <map>
#include <span>
#include <vector>

#include "devices/cpu/point.h"

// A guard compares a position with an extent, so along the lanes it changes only at its two edges. A vector
// that holds no edge can take such a test as a scalar, and then needs no mask and no blend.

namespace frit::devices::cpu {

/// The tests among `values` that have edges along the lanes.
std::vector<ValueId> tests_with_edges(const Frame& frame, std::span<const ValueId> values);

/// What those tests give in the first of `lanes` lanes.
struct Edges {
  Edges(Point first_lane, const Frame& frame, std::span<const ValueId> tests, int lanes);

  std::map<ValueId, Value> results;
  Value are_elsewhere;  ///< Whether each gives the same in all the lanes.
};

}  // namespace frit::devices::cpu
