#include "ir/layout.h"

#include <cstdlib>
#include <functional>
#include <utility>

#include <fmt/ranges.h>

#include "support/error.h"
#include "support/inline_vector.h"

namespace frit {
namespace {

// Leaves room for byte counts, and for the sums and products that the planner forms.
constexpr std::int64_t max_elements = std::int64_t{1} << 56;

}  // namespace

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ",")); }

Layout Layout::contiguous(const Dims& sizes) {
  ir::checked_count(sizes);
  Layout layout = {sizes};
  ir::lay_out(layout);
  return layout;
}

bool Layout::is_contiguous() const {
  std::int64_t expected = 1;
  bool ordered = true;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    ordered = ordered && (sizes[axis] == 1 || strides[axis] == expected);
    expected *= sizes[axis];
  }
  return ordered || expected == 0;
}

namespace ir {

std::int64_t checked_count(const Dims& sizes) {
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t size : sizes) {
    if (size < 0) fail("the shape {} has a negative size", to_string(sizes));
    is_empty = is_empty || size == 0;
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) || count > max_elements) {
      fail("the shape {} has more than 2^56 elements", to_string(sizes));
    }
  }
  return is_empty ? 0 : count;
}

std::int64_t check_view(const Layout& layout, DType dtype, std::int64_t storage_bytes) {
  if (static_cast<std::size_t>(dtype) >= all_dtypes.size()) {
    fail("{} is not a dtype", static_cast<int>(dtype));
  }
  if (layout.strides.size() != layout.rank()) {
    fail("a view of shape {} cannot have the strides {}", to_string(layout.sizes), to_string(layout.strides));
  }
  const bool is_empty = checked_count(layout.sizes) == 0;
  std::int64_t lowest = layout.offset;
  std::int64_t highest = layout.offset;
  bool overflows = false;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    std::int64_t reach = 0;
    overflows |= __builtin_mul_overflow(layout.sizes[axis] - 1, layout.strides[axis], &reach);
    std::int64_t& end = reach < 0 ? lowest : highest;
    overflows |= __builtin_add_overflow(end, reach, &end);
  }
  if (overflows || (!is_empty && (lowest < 0 || highest >= storage_bytes / size_of(dtype)))) {
    fail("the view {}{} with strides {} and offset {} reaches outside its storage of {} bytes",
         name_of(dtype), to_string(layout.sizes), to_string(layout.strides), layout.offset, storage_bytes);
  }
  return is_empty ? 0 : (highest + 1) * size_of(dtype);
}

bool broadcasts_to(const Dims& shape, const Dims& target) {
  const int added = target.size() - shape.size();
  if (added < 0) return false;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && shape[axis] != target[axis + added]) return false;
  }
  return true;
}

bool may_overlap_itself(const Layout& layout) {
  if (layout.is_contiguous()) return false;
  InlineVector<std::pair<std::int64_t, std::int64_t>, max_rank> axes;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.sizes[axis] > 1) axes.push_back({std::abs(layout.strides[axis]), layout.sizes[axis]});
  }
  axes.sort(std::less());
  std::int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

}  // namespace ir
}  // namespace frit
