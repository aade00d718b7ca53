#pragma once

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "streams/batch.h"

namespace frit::streams {

/// A batch's slots as uses. To let a storage go counts as writing it, since a plan may reuse its memory.
inline auto uses_of(const Batch& batch) {
  return std::views::iota(0, batch.window.slot_count()) | std::views::transform([&batch](int slot) {
           return Use{batch.storages[slot],
                      batch.window.slots[slot].fate != ir::Fate::lives || batch.is_written[slot] != 0};
         });
}

/// The storages that some work touches. Other work may change places with it unless they conflict.
class Footprint {
 public:
  void add(const auto& uses) {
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

  bool conflicts_with(const auto& uses) const {
    return std::ranges::any_of(uses, [&](Use use) {
      const auto found = counts_.find(use.storage);
      return found != counts_.end() && (use.writes || found->second.writers > 0);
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
