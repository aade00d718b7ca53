#include "support/ranges.h"

#include "support/clock.h"
#include "support/nvtx.h"
#include "support/trace.h"

namespace frit {
namespace {

// Every registration looks at the plain pointer, which has no constructor to check for and outlives the
// owner.
thread_local const Range* innermost = nullptr;

struct Owner {
  ~Owner() { innermost = nullptr; }
  std::shared_ptr<const Range> range;
};
thread_local Owner owner;

}  // namespace

void open_range(std::string_view name, bool is_module) {
  if (!has_used_ranges()) detail::has_used_ranges = true;
  Range range = {std::string(name), std::string(name), wall_seconds(), current_range(), is_module};
  if (range.parent) range.path = range.parent->path + '/' + range.name;
  nvtx::push(range.name);
  owner.range = std::make_shared<Range>(std::move(range));
  innermost = owner.range.get();
}

std::vector<std::string> names_of(const Range* range) {
  std::vector<std::string> names;
  for (; range != nullptr; range = range->parent.get()) names.insert(names.begin(), range->name);
  return names;
}

bool close_range() {
  const std::shared_ptr<const Range> range = current_range();
  if (!range) return false;
  owner.range = range->parent;
  innermost = owner.range.get();
  nvtx::pop();
  if (Trace* trace = Trace::get()) {
    trace->span(Trace::thread_track("ranges"), range->name, range->start, wall_seconds());
  }
  return true;
}

const Range* peek_range() { return innermost; }
std::shared_ptr<const Range> current_range() { return innermost != nullptr ? owner.range : nullptr; }

}  // namespace frit
