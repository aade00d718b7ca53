#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "ir/window.h"
#include "support/hash.h"

namespace frit::streams {

/// Picks where a long run of ops is cut into windows, from the ops alone.
///
/// Cutting every N ops would start each window of a loop at another phase, and each would need its own plan.
/// So every position is scored by a rolling hash of the `span` ops before it. A window notes the lowest score
/// in its first `span` ops, and ends when a score that low comes again. In a loop whose period is at most
/// `span`, that is always the same phase.
///
/// Products score lowest. So ops that never repeat are at least cut at one of a few kinds of place, and not
/// at each op of each expression in turn, which would each need kernels of their own. No cut comes soon after
/// a product that swells.
class CutFinder {
 public:
  static constexpr int span = 1024;
  /// Without a low score, a window ends at twice the span. If it has products, it waits a little for one.
  static constexpr int max_ops = (2 * span) + 128;

  /// Takes the next op, and returns whether the window ends after it.
  bool ends_window(std::uint64_t fingerprint, bool is_product, bool swells) {
    std::uint64_t& oldest = history_[seen_ % span];
    hash_ = (hash_ * base) + fingerprint - (seen_ >= span ? oldest * base_to_span : 0);
    oldest = fingerprint;
    ++seen_;

    ops_to_shrink_ = swells ? ir::Window::ops_to_shrink : std::max(ops_to_shrink_ - 1, 0);
    if (ops_to_shrink_ > 0 && window_ops_ + 1 < max_ops) {
      ++window_ops_;
      return false;
    }
    const std::uint64_t score = (mix(0, hash_) >> 1) + (is_product ? 0 : least_without_product);
    if (++window_ops_ <= span) {
      lowest_ = std::min(lowest_, score);
      return false;
    }
    const bool awaits_product = lowest_ < least_without_product && !is_product;
    if (score > lowest_ && window_ops_ < (awaits_product ? max_ops : 2 * span)) return false;
    start_window();
    return true;
  }

  /// Forgets the history, for a window that ended for another reason.
  void reset() {
    start_window();
    seen_ = 0;
    hash_ = 0;
    ops_to_shrink_ = 0;
  }

 private:
  static constexpr std::uint64_t least_without_product = std::uint64_t{1} << 63;
  static constexpr std::uint64_t base = 0xd1342543de82ef95ULL;
  static constexpr std::uint64_t base_to_span = [] {
    std::uint64_t power = 1;
    for (int i = 0; i < span; ++i) power *= base;
    return power;
  }();

  void start_window() {
    window_ops_ = 0;
    lowest_ = std::numeric_limits<std::uint64_t>::max();
  }

  std::array<std::uint64_t, span> history_{};
  std::uint64_t seen_ = 0;
  std::uint64_t hash_ = 0;
  std::uint64_t lowest_ = std::numeric_limits<std::uint64_t>::max();
  int window_ops_ = 0;
  int ops_to_shrink_ = 0;
};

}  // namespace frit::streams
