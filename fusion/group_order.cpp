#include "fusion/group_order.h"

namespace frit::fusion {

void GroupOrder::put_before(int first, int second) {
  for (int word = 0; word < words_; ++word) later_[first][word] |= later_[second][word];
  later_[first][second / 64] |= std::uint64_t{1} << (second % 64);
}

void GroupOrder::require(int first, int second) {
  if (first == second || precedes(first, second)) return;
  for (int group = 0; group < count(); ++group) {
    if (group == first || precedes(group, first)) put_before(group, second);
  }
}

void GroupOrder::merge(int kept, int absorbed) {
  for (int word = 0; word < words_; ++word) later_[kept][word] |= later_[absorbed][word];
  for (int group = 0; group < count(); ++group) {
    if (precedes(group, kept) || precedes(group, absorbed)) put_before(group, kept);
  }
}

void GroupOrder::visit(int group, std::vector<bool>& is_placed, std::vector<int>& sequence) const {
  is_placed[group] = true;
  for (int earlier = count() - 1; earlier >= 0; --earlier) {
    if (!is_placed[earlier] && precedes(earlier, group)) visit(earlier, is_placed, sequence);
  }
  sequence.push_back(group);
}

std::vector<int> GroupOrder::sequence() const {
  std::vector<bool> is_placed(count());
  std::vector<int> sequence;
  for (int group = count() - 1; group >= 0; --group) {
    if (!is_placed[group]) visit(group, is_placed, sequence);
  }
  return sequence;
}

}  // namespace frit::fusion
