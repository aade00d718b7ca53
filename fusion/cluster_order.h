#pragma once

#include <vector>

namespace frit::fusion {

/// Which clusters must run before which, so that a cycle is seen before it is made.
class ClusterOrder {
 public:
  void add_cluster() { clusters_.emplace_back(); }

  /// Exact in a window of ordinary length. In a longer one it may give up and say yes, which costs a fusion
  /// and keeps planning linear.
  bool may_precede(int first, int second) const;

  /// `second` must not precede `first`.
  void require(int first, int second);

  /// Gives `kept` the constraints of `absorbed`. Neither may precede the other.
  void merge(int kept, int absorbed);

  /// All clusters in a valid order that otherwise follows the program: the newest first, as they were made in
  /// reverse.
  std::vector<int> sequence() &&;

 private:
  struct Vertex {
    std::vector<int> earlier;
    std::vector<int> later;
    int height = 0;  ///< Above that of every later cluster, so a search need not go below its goal's.
    mutable int last_search = 0;
  };

  std::vector<Vertex> clusters_;
  mutable int searches_ = 0;
  mutable std::vector<int> pending_;
};

}  // namespace frit::fusion
