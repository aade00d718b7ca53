#pragma once

#include <span>
#include <vector>

#include "fusion/lower/draft.h"
#include "ir/target.h"

// Small launches cost more to start than to run, and an optimiser makes one for each tensor. Those that have
// the same kernel and do not depend on each other become the parts of one launch, each with its own
// arguments.

namespace frit::fusion {

/// The same drafts, with the parts of each launch next to each other where its first was.
std::vector<Draft> share_launches(std::vector<Draft> drafts, std::span<const Buffer> buffers,
                                  const ir::Target& target);

}  // namespace frit::fusion
