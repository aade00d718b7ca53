#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Each thread's stack of profiler ranges.

namespace frit {

struct Range {
  std::string name;
  std::string path;  ///< With the ranges around it, as `step/attention`.
  double start = 0;
  std::shared_ptr<const Range> parent;
  bool is_module = false;  ///< Whether the capture policy goes by its name.
};

/// What the message of a failure in that range begins with.
inline std::string prefix_for(const Range* range) { return range != nullptr ? range->path + ": " : ""; }

/// With the ranges around it, from the outermost. Null has none.
std::vector<std::string> names_of(const Range* range);

namespace detail {
inline std::atomic<bool> has_used_ranges = false;
}

/// Whether any thread has ever opened one. It is quicker to ask than a thread's own variable.
inline bool has_used_ranges() { return detail::has_used_ranges.load(std::memory_order_relaxed); }

void open_range(std::string_view name, bool is_module = false);
/// False if none is open.
bool close_range();

/// This thread's innermost range, or null. The first is quicker, and enough to see that it has changed.
const Range* peek_range();
std::shared_ptr<const Range> current_range();

}  // namespace frit
