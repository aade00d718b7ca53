#include "fusion/cluster_order.h"

#include <algorithm>
#include <utility>

namespace frit::fusion {
namespace {

constexpr int max_clusters_searched = 2048;

int pop(std::vector<int>& stack) {
  const int top = stack.back();
  stack.pop_back();
  return top;
}

}  // namespace

bool ClusterOrder::may_precede(int first, int second) const {
  const int floor = clusters_[second].height;
  if (clusters_[first].height <= floor) return false;
  ++searches_;
  pending_ = {first};
  for (int searched = 0; !pending_.empty(); ++searched) {
    if (searched == max_clusters_searched) return true;
    for (const int next : clusters_[pop(pending_)].later) {
      if (next == second) return true;
      const Vertex& vertex = clusters_[next];
      if (vertex.height > floor && std::exchange(vertex.last_search, searches_) != searches_) {
        pending_.push_back(next);
      }
    }
  }
  return false;
}

void ClusterOrder::require(int first, int second) {
  std::vector<int>& later = clusters_[first].later;
  if (first == second || std::ranges::find(later, second) != later.end()) return;
  later.push_back(second);
  clusters_[second].earlier.push_back(first);

  const auto lift = [&](int cluster, int above) {
    if (clusters_[cluster].height > clusters_[above].height) return;
    clusters_[cluster].height = clusters_[above].height + 1;
    pending_.push_back(cluster);
  };
  pending_.clear();
  lift(first, second);
  while (!pending_.empty()) {
    const int lifted = pop(pending_);
    for (const int earlier : clusters_[lifted].earlier) lift(earlier, lifted);
  }
}

void ClusterOrder::merge(int kept, int absorbed) {
  for (const int later : clusters_[absorbed].later) require(kept, later);
  for (const int earlier : clusters_[absorbed].earlier) require(earlier, kept);
}

std::vector<int> ClusterOrder::sequence() && {
  std::vector<int> stack;
  for (Vertex& vertex : clusters_) {
    std::ranges::sort(vertex.earlier);
    stack.push_back(static_cast<int>(stack.size()));
  }
  std::vector<bool> is_placed(clusters_.size());
  std::vector<int> sequence;
  while (!stack.empty()) {
    if (std::vector<int>& earlier = clusters_[stack.back()].earlier; !earlier.empty()) {
      stack.push_back(pop(earlier));
    } else if (const int cluster = pop(stack); !is_placed[cluster]) {
      is_placed[cluster] = true;
      sequence.push_back(cluster);
    }
  }
  return sequence;
}

}  // namespace frit::fusion
