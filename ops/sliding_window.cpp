#include "ops/sliding_window.h"

#include <algorithm>
#include <limits>

#include <frit/indexing.h>

#include "support/error.h"

namespace frit::ops {

int spatial_rank(std::string_view name, const Dims& image_shape) {
  const int rank = image_shape.size() - leading_axes;
  if (rank < 1 || rank > 3) {
    fail("{}: an image has a batch, channels and 1 to 3 spatial axes, not the shape {}", name,
         to_string(image_shape));
  }
  return rank;
}

Dims per_spatial_axis(std::string_view name, std::string_view role, const Dims& given, int rank,
                      std::int64_t least) {
  if (given.size() != 1 && given.size() != rank) {
    fail("{}: the {} {} needs one entry, or one for each of {} spatial axes", name, role, to_string(given),
         rank);
  }
  // With this bound, no product of two of them overflows.
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  if (std::ranges::min(given) < least || std::ranges::max(given) > most) {
    fail("{}: the {} {} must be from {} to {}", name, role, to_string(given), least, most);
  }
  return given.size() == rank ? given : Dims::filled(rank, given[0]);
}

Tensor with_margins(const Tensor& image, const Dims& before, const Dims& after, Scalar fill) {
  const Dims none = Dims::filled(before.size(), 0);
  return before == none && after == none ? image : pad(image, before, after, fill);
}

SlidingWindow::SlidingWindow(std::string_view name, int rank, const Dims& kernel_sizes, const Dims& strides,
                             const Dims& paddings, const Dims& dilations)
    : kernel(per_spatial_axis(name, "kernel", kernel_sizes, rank, 1)),
      stride(per_spatial_axis(name, "stride", strides, rank, 1)),
      padding(per_spatial_axis(name, "padding", paddings, rank, 0)),
      dilation(per_spatial_axis(name, "dilation", dilations, rank, 1)) {}

Dims SlidingWindow::output_shape(std::string_view name, const Dims& image_shape, bool ceil_mode) const {
  Dims shape = image_shape;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t size = image_shape[leading_axes + axis];
    const std::int64_t slack = size + (2 * padding[axis]) - extent(axis) + (ceil_mode ? stride[axis] - 1 : 0);
    if (size < 1 || slack < 0) {
      fail("{}: a window of {} does not fit in axis {} of {} with a padding of {}", name, extent(axis),
           leading_axes + axis, to_string(image_shape), padding[axis]);
    }
    std::int64_t last = slack / stride[axis];
    // A window that hangs over the end must still start before the padding there.
    if (ceil_mode && last * stride[axis] >= size + padding[axis]) --last;
    shape[leading_axes + axis] = last + 1;
  }
  return shape;
}

Tensor SlidingWindow::padded(const Tensor& image, const Dims& output_shape, Scalar fill) const {
  Dims after;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t reach = ((output_shape[leading_axes + axis] - 1) * stride[axis]) + extent(axis);
    after.push_back(std::max<std::int64_t>(reach - padding[axis] - image.shape()[leading_axes + axis], 0));
  }
  return with_margins(image, padding, after, fill);
}

}  // namespace frit::ops
