#pragma once

#include <vector>

#include "fusion/plan.h"
#include "streams/batch.h"

// An op that has both code and a meaning is queued as its meaning, with the code as an alternative. The plan
// of the whole window shows whether that pays. Where it does not, the window is cut around the op.

namespace frit::runtime {

using Alternatives = std::vector<const streams::Batch::Alternative*>;

/// Those of the batch's alternatives that should be called, given the plan of its window.
Alternatives choose_alternatives(const streams::Batch& batch, const fusion::Plan& plan);

/// Some ops, which may be none, and the code that follows them, which is null at the end.
struct Section {
  ir::Window window;
  const streams::Batch::Alternative* code;
};

std::vector<Section> cut_around(const streams::Batch& batch, const Alternatives& chosen);

}  // namespace frit::runtime
