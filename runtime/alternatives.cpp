#include "runtime/alternatives.h"

#include <algorithm>

namespace frit::runtime {
namespace {

using streams::Batch;

// Fusion saves launches and passes over memory. A meaning with a kernel of its own saves neither for sure,
// and one that is bound by arithmetic has too little to gain over code that was written for it.
bool fusion_pays(const Batch::Alternative& alternative, const ir::Window& window, const fusion::Plan& plan) {
  const auto is_inside = [&](int op) { return op >= alternative.begin && op < alternative.end; };
  const auto is_heavy = [&](int op) {
    return is_inside(op) &&
           (window.ops[op].code == OpCode::contract || window.ops[op].code == OpCode::argsort);
  };
  return std::ranges::none_of(plan.launches, [&](const fusion::Plan::Launch& launch) {
    return !launch.ops.empty() &&
           (std::ranges::all_of(launch.ops, is_inside) || std::ranges::any_of(launch.ops, is_heavy));
  });
}

}  // namespace

Alternatives choose_alternatives(const Batch& batch, const fusion::Plan& plan) {
  Alternatives chosen;
  for (const Batch::Alternative& alternative : batch.alternatives) {
    if (!fusion_pays(alternative, batch.window, plan)) chosen.push_back(&alternative);
  }
  return chosen;
}

std::vector<Section> cut_around(const Batch& batch, const Alternatives& chosen) {
  std::vector<Section> sections;
  int next = 0;
  for (const Batch::Alternative* alternative : chosen) {
    sections.push_back({batch.window.part(next, alternative->begin), alternative});
    next = alternative->end;
    // The code may read what its meaning does not.
    for (const streams::Use use : alternative->uses) {
      const int slot = batch.slot_of(use.storage);
      for (Section& earlier : sections) {
        ir::Fate& fate = earlier.window.slots[slot].fate;
        if (fate == ir::Fate::dies) fate = ir::Fate::lives;
      }
    }
  }
  sections.push_back({batch.window.part(next, batch.window.op_count()), nullptr});
  return sections;
}

}  // namespace frit::runtime
