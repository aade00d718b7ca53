#pragma once

#include <cstdint>

#include <frit/dtype.h>
#include <frit/layout.h>

namespace frit::ir {

/// Throws `InvalidArgument` unless the view is well formed and lies within `storage_bytes`. Returns how
/// many of those it needs.
std::int64_t check_view(const Layout& layout, DType dtype, std::int64_t storage_bytes);

bool broadcasts_to(const Dims& shape, const Dims& target);

/// False only if no two indices share an element. Axes that interleave, which only `as_strided` can make,
/// count as overlapping.
bool may_overlap_itself(const Layout& layout);

/// Gives a layout row-major strides for its sizes, which have passed `checked_count`. Returns that count.
inline std::int64_t lay_out(Layout& layout) {
  layout.strides = layout.sizes;
  std::int64_t stride = 1;
  std::int64_t count = 1;
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    layout.strides[axis] = stride;
    stride *= std::max<std::int64_t>(layout.sizes[axis], 1);
    count *= layout.sizes[axis];
  }
  return count;
}

/// The number of elements. Throws `InvalidArgument` if a size is negative or the count is beyond any memory.
std::int64_t checked_count(const Dims& sizes);

}  // namespace frit::ir
