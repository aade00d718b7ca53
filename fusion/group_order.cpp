#include "fusion/group_order.h"

#include <algorithm>
#include <utility>

namespace frit::fusion {
namespace {

constexpr int max_groups_searched = 2048;

int pop(std::vector<int>& stack) {
  const int top = stack.back();
  stack.pop_back();
  return top;
}

}  // namespace

bool GroupOrder::may_precede(int first, int second) const {
  const int floor = groups_[second].height;
  if (groups_[first].height <= floor) return false;
  ++searches_;
  pending_ = {first};
  for (int searched = 0; !pending_.empty(); ++searched) {
    if (searched == max_groups_searched) return true;
    for (const int next : groups_[pop(pending_)].later) {
      if (next == second) return true;
      const Vertex& vertex = groups_[next];
      if (vertex.height > floor && std::exchange(vertex.last_search, searches_) != searches_) {
        pending_.push_back(next);
      }
    }
  }
  return false;
}

void GroupOrder::require(int first, int second) {
  std::vector<int>& later = groups_[first].later;
  if (first == second || std::ranges::find(later, second) != later.end()) return;
  later.push_back(second);
  groups_[second].earlier.push_back(first);

  const auto lift = [&](int group, int above) {
    if (groups_[group].height > groups_[above].height) return;
    groups_[group].height = groups_[above].height + 1;
    pending_.push_back(group);
  };
  pending_.clear();
  lift(first, second);
  while (!pending_.empty()) {
    const int lifted = pop(pending_);
    for (const int earlier : groups_[lifted].earlier) lift(earlier, lifted);
  }
}

void GroupOrder::merge(int kept, int absorbed) {
  for (const int later : groups_[absorbed].later) require(kept, later);
  for (const int earlier : groups_[absorbed].earlier) require(earlier, kept);
}

std::vector<int> GroupOrder::sequence() && {
  std::vector<int> stack;
  for (Vertex& vertex : groups_) {
    std::ranges::sort(vertex.earlier);
    stack.push_back(static_cast<int>(stack.size()));
  }
  std::vector<bool> is_placed(groups_.size());
  std::vector<int> sequence;
  while (!stack.empty()) {
    if (std::vector<int>& earlier = groups_[stack.back()].earlier; !earlier.empty()) {
      stack.push_back(pop(earlier));
    } else if (const int group = pop(stack); !is_placed[group]) {
      is_placed[group] = true;
      sequence.push_back(group);
    }
  }
  return sequence;
}

}  // namespace frit::fusion
