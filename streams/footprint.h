#pragma once

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "streams/batch.h"
#include "support/inline_vector.h"

namespace frit::streams {

/// To let a storage go counts as writing it, since a plan may reuse its memory.
inline Use use_of(const Batch& batch, int slot) {
  return {batch.storages[slot],
          batch.window.slots[slot].fate == ir::Fate::dies || batch.is_written[slot] != 0};
}

inline auto uses_of(const Batch& batch) {
  return std::views::iota(0, batch.window.slot_count()) |
         std::views::transform([&batch](int slot) { return use_of(batch, slot); });
}

inline InlineVector<Use, 4> uses_of(const Batch& batch, const ir::OpRecord& op) {
  InlineVector<Use, 4> uses;
  for (const ir::OperandRecord& input : op.inputs()) {
    if (!input.is_scalar()) uses.push_back({batch.storages[input.slot], false});
  }
  uses.push_back({batch.storages[op.result.slot], true});
  return uses;
}

/// The storages that some work touches. Other work may change places with it unless they conflict.
class Footprint {
 public:
  void add(auto&& uses) {
    for (const Use use : uses) {
      Count& count = counts_[use.storage];
      ++count.users;
      count.writers += use.writes ? 1 : 0;
    }
  }

  void remove(const auto& uses) {
    for (const Use use : uses) {
      const auto found = counts_.find(use.storage);
      found->second.writers -= use.writes ? 1 : 0;
      if (--found->second.users == 0) counts_.erase(found);
    }
  }

  bool conflicts_with(auto&& uses) const {
    return std::ranges::any_of(uses, [&](Use use) {
      return any_storage_over(*use.storage, [&](const Storage& storage) {
        const auto found = counts_.find(&storage);
        return found != counts_.end() && (use.writes || found->second.writers > 0);
      });
    });
  }

  int users_of(const Storage* storage) const {
    const auto found = counts_.find(storage);
    return found == counts_.end() ? 0 : found->second.users;
  }

 private:
  struct Count {
    int users = 0;
    int writers = 0;
  };

  std::unordered_map<const Storage*, Count> counts_;
};

}  // namespace frit::streams
