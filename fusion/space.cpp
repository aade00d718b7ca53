#include "fusion/space.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace frit::fusion {

AxisList list_axes(AxisMask axes) {
  AxisList list;
  for (int axis = 0; (axes >> axis) != 0; ++axis) {
    if (has_bit(axes, axis)) list.push_back(axis);
  }
  return list;
}

AxisMask Affine::broadcast_axes() const {
  AxisMask axes = 0;
  for (int axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0) axes |= 1U << axis;
  }
  return axes;
}

Size Space::count(AxisMask axes) const {
  Size product = 1;
  for (const int axis : list_axes(axes)) product = product * extents[axis];
  return product;
}

Affine Space::row_major(AxisMask axes) const {
  Affine at = {0, Sizes(rank(), 0)};
  Size stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (!has_bit(axes, axis)) continue;
    at.strides[axis] = stride;
    stride = stride * extents[axis];
  }
  return at;
}

Affine Space::dense_like(const Affine& like) const {
  Affine at = {0, Sizes(rank(), 0)};
  const AxisList order = by_stride(all(), like);
  Size stride = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    if (extents[order[i]] != 1) at.strides[order[i]] = stride;
    stride = stride * extents[order[i]];
  }
  return at;
}

AxisList Space::by_stride(AxisMask axes, const Affine& lead) const {
  const AxisMask broadcast = lead.broadcast_axes() & all();
  AxisList varying = list_axes(axes & ~broadcast);
  varying.sort([&](int a, int b) { return abs(lead.strides[a]) > abs(lead.strides[b]); });
  return list_axes(axes & broadcast) + varying;
}

int Space::longest_axis(AxisMask axes) const {
  const AxisList list = list_axes(axes);
  return *std::ranges::max_element(list, [&](int a, int b) { return extents[a] <= extents[b]; });
}

bool Space::is_dense(const Affine& at) const {
  const AxisList order = by_stride(all() & ~at.broadcast_axes(), at);
  Size expected = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    if (abs(at.strides[order[i]]) != expected) return false;
    expected = expected * extents[order[i]];
  }
  return true;
}

AxisMask Space::overlapping_axes(const Affine& at) const {
  const AxisList order = by_stride(all() & ~at.broadcast_axes(), at);
  AxisMask overlapping = 0;
  for (int i = order.size() - 2; i >= 0; --i) {
    const int within = order[i + 1];
    if (abs(at.strides[order[i]]) <= abs(at.strides[within]) * (extents[within] - 1)) {
      overlapping |= (1U << order[i]) | (1U << within);
    }
  }
  return overlapping;
}

std::pair<Size, Size> Space::bounds(const Affine& at) const {
  Size least = at.offset;
  Size greatest = at.offset;
  for (int axis = 0; axis < rank(); ++axis) {
    Size& end = at.strides[axis] < 0 ? least : greatest;
    end = end + (at.strides[axis] * (extents[axis] - 1));
  }
  return {least, greatest};
}

void Space::select(const AxisList& axes, Affines affines) {
  const auto pick = [&](const Sizes& sizes) {
    Sizes picked;
    for (const int axis : axes) picked.push_back(sizes[axis]);
    return picked;
  };
  for (Affine* at : affines) at->strides = pick(at->strides);
  extents = pick(extents);
  const AxisMask was_inner = std::exchange(inner, 0);
  for (int axis = 0; axis < rank(); ++axis) {
    if (has_bit(was_inner, axes[axis])) inner |= 1U << axis;
  }
}

void Space::split(int axis, Size factor, Affines affines) {
  for (Affine* at : affines) at->strides.insert(axis, at->strides[axis] * factor);
  extents.insert(axis, extents[axis] / factor);
  extents[axis + 1] = factor;
  inner = (inner & low_bits(axis + 1)) | ((inner & ~low_bits(axis)) << 1);
}

void Space::append(Size extent, bool is_inner, Affines affines) {
  for (Affine* at : affines) at->strides.push_back(0);
  if (is_inner) inner |= 1U << rank();
  extents.push_back(extent);
}

void Space::coalesce(Affines affines) {
  for (int axis = rank() - 2; axis >= 0; --axis) {
    const auto runs_on = [&](const Affine* at) {
      return at->strides[axis] == at->strides[axis + 1] * extents[axis + 1];
    };
    if (has_bit(inner, axis) != has_bit(inner, axis + 1) || !std::ranges::all_of(affines, runs_on)) continue;
    extents[axis + 1] = extents[axis] * extents[axis + 1];
    select(list_axes(all() & ~(1U << axis)), affines);
  }
}

}  // namespace frit::fusion
