#pragma once

#include <cstdint>

#include <frit/dtype.h>
#include <frit/layout.h>

namespace frit::ir {

/// Throws `InvalidArgument` unless the view is well formed and lies within `storage_bytes`.
void check_view(const Layout& layout, DType dtype, std::int64_t storage_bytes);

bool broadcasts_to(const Dims& shape, const Dims& target);

/// False only if no two indices share an element. Axes that interleave, which only `as_strided` can make,
/// count as overlapping.
bool may_overlap_itself(const Layout& layout);

/// `Layout::contiguous`, written into a blank layout so that registering an op need not copy one.
void make_contiguous(Layout& layout, const Dims& sizes);

/// The number of elements. Throws `InvalidArgument` if a size is negative or the count is beyond any memory.
std::int64_t checked_count(const Dims& sizes);

}  // namespace frit::ir
