#include "fusion/rewrite/edit.h"

#include <algorithm>

namespace frit::fusion {

void Edit::replace(NodeId id) {
  changes_.push_back({id, std::exchange(placed_count_, flow_.node_count()), flow_.node_count()});
}

void Edit::apply() && {
  if (changes_.empty()) return;
  std::ranges::sort(changes_, {}, &Change::old);
  std::vector<NodeId> order;
  auto change = changes_.begin();
  for (NodeId id = 0; id < old_count_; ++id) {
    if (change == changes_.end() || change->old != id) {
      order.push_back(id);
      continue;
    }
    for (NodeId added = change->first_new; added < change->end_new; ++added) order.push_back(added);
    ++change;
  }
  flow_.reorder(order);
}

}  // namespace frit::fusion
