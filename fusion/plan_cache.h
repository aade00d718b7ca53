#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "fusion/plan.h"
#include "support/hash.h"

namespace frit::fusion {

/// The plans that were used last, each with the caller's `State`. A hit has compared the whole key and
/// checked the plan's conditions; one key may have several plans, whose conditions differ.
template <class State>
class PlanCache {
 public:
  static constexpr std::size_t max_plans = 512;
  static constexpr std::size_t max_ops = 1 << 17;

  struct Entry {
    ir::Window window;  ///< The key, with the integers that the plan was last used for.
    bool fuse;
    Plan plan;
    std::vector<std::int64_t> registers;  ///< Of the plan's size program, for those integers.
    State state;
  };

  /// The next call may give the entry other integers and registers.
  std::shared_ptr<Entry> find(const ir::Window& window, bool fuse) {
    const auto [first, last] = by_hash_.equal_range(hash_of(window));
    for (auto candidate = first; candidate != last; ++candidate) {
      Entry& entry = **candidate->second;
      if (entry.fuse != fuse || !same_key(entry.window, window) || !rebind(entry, window)) continue;
      entries_.splice(entries_.begin(), entries_, candidate->second);
      return entries_.front();
    }
    return nullptr;
  }

  std::shared_ptr<Entry> insert(const ir::Window& window, bool fuse, Plan plan, State state) {
    while (entries_.size() >= max_plans || (!entries_.empty() && op_count_ + window.ops.size() > max_ops)) {
      evict();
    }
    auto entry = std::make_shared<Entry>(Entry{window, fuse, std::move(plan), {}, std::move(state)});
    entry->plan.sizes.evaluate(window.integers, entry->registers);
    entries_.push_front(entry);
    by_hash_.emplace(hash_of(window), entries_.begin());
    op_count_ += window.ops.size();
    return entry;
  }

  void clear() {
    while (!entries_.empty()) evict();
  }

 private:
  /// Of the ops and their wiring only. The comparison that follows reads every byte anyway.
  static std::uint64_t hash_of(const ir::Window& window) {
    std::uint64_t hash = window.integers.size();
    for (const ir::OpRecord& op : window.ops) {
      hash = (hash * 31) + static_cast<std::uint8_t>(op.code) + (std::uint64_t{op.operands[0].slot} << 8) +
             (std::uint64_t{op.operands[1].slot} << 24) + (std::uint64_t{op.result.slot} << 40);
    }
    return hash;
  }

  static bool same_key(const ir::Window& a, const ir::Window& b) {
    return a.integers.size() == b.integers.size() && a.is_cut_short == b.is_cut_short &&
           a.interleaved == b.interleaved && bytes_of(std::span(a.ops)) == bytes_of(std::span(b.ops)) &&
           bytes_of(std::span(a.slots)) == bytes_of(std::span(b.slots));
  }

  bool rebind(Entry& entry, const ir::Window& window) {
    if (entry.window.integers == window.integers) return true;
    if (!entry.plan.sizes.evaluate(window.integers, trial_registers_)) return false;
    entry.window.integers = window.integers;
    entry.registers.swap(trial_registers_);
    return true;
  }

  void evict() {
    const auto oldest = std::prev(entries_.end());
    auto place = by_hash_.equal_range(hash_of((*oldest)->window)).first;
    while (place->second != oldest) ++place;
    by_hash_.erase(place);
    op_count_ -= (*oldest)->window.ops.size();
    entries_.pop_back();
  }

  using Entries = std::list<std::shared_ptr<Entry>>;
  Entries entries_;  ///< The newest first.
  std::unordered_multimap<std::uint64_t, typename Entries::iterator> by_hash_;
  std::size_t op_count_ = 0;
  std::vector<std::int64_t> trial_registers_;
};

}  // namespace frit::fusion
