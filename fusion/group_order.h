#pragma once

#include <cstdint>
#include <vector>

namespace frit::fusion {

/// Which groups must run before which, kept transitively closed so that a cycle is seen before it is made.
class GroupOrder {
 public:
  explicit GroupOrder(int capacity) : words_((capacity + 63) / 64) {}

  void add_group() { later_.emplace_back(words_); }

  bool precedes(int first, int second) const {
    return ((later_[first][second / 64] >> (second % 64)) & 1) != 0;
  }

  /// `second` must not precede `first`.
  void require(int first, int second);

  /// Gives `kept` the constraints of `absorbed`. Neither may precede the other.
  void merge(int kept, int absorbed);

  /// All groups in a valid order that otherwise follows the program: the newest first, as they were made in
  /// reverse.
  std::vector<int> sequence() const;

 private:
  int count() const { return static_cast<int>(later_.size()); }
  void put_before(int first, int second);
  void visit(int group, std::vector<bool>& is_placed, std::vector<int>& sequence) const;

  int words_;
  std::vector<std::vector<std::uint64_t>> later_;
};

}  // namespace frit::fusion
