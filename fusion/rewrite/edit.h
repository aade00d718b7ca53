#pragma once

#include <vector>

#include "fusion/dataflow.h"

namespace frit::fusion {

/// Changes to a dataflow's nodes. Until `apply`, the old ones keep their numbers and what is known of them.
class Edit {
 public:
  explicit Edit(Dataflow& flow) : flow_(flow), old_count_(flow.node_count()) {}

  /// The nodes that have been appended since the last call take this one's place in the program.
  void replace(NodeId id);
  void remove(NodeId id) { changes_.push_back({id, 0, 0}); }

  void apply() &&;

 private:
  struct Change {
    NodeId old;
    NodeId first_new;
    NodeId end_new;
  };

  Dataflow& flow_;
  int old_count_;
  int placed_count_ = old_count_;
  std::vector<Change> changes_;
};

}  // namespace frit::fusion
