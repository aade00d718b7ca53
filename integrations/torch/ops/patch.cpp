#include <algorithm>

#include "support.h"
#include "tables.h"

// Sliding windows that are copied out, and added back.

namespace torch_frit::ops {
namespace {

struct Patches {
  /// `[.., kernel rows, kernel columns, rows, columns]`, as a view of an image that has its padding.
  Tensor of(const Tensor& padded) const {
    require(kernel.size() == 2 && dilation.size() == 2 && stride.size() == 2, "a list has the wrong length");
    Tensor view = padded;
    const int first = padded.rank() - 2;
    for (int i = 0; i < 2; ++i) {
      require(kernel[i] > 0 && dilation[i] > 0 && padding[i] >= 0, "the window is empty");
      view = unfold(view, first + i, ((kernel[i] - 1) * dilation[i]) + 1, stride[i]);
      view = slice(view, -1, 0, to_end, dilation[i]);
    }
    return permute(view, joined(axis_range(0, first), {first + 2, first + 3, first, first + 1}));
  }

  Dims kernel;
  Dims dilation;
  Dims padding;
  Dims stride;
};

Tensor image_to_columns(const Tensor& x, const Dims& kernel, const Dims& dilation, const Dims& padding,
                        const Dims& stride) {
  require((x.rank() == 3 || x.rank() == 4) && padding.size() == 2 && !is_integer(x.dtype()),
          "it needs images");
  const Tensor patches = Patches{kernel, dilation, padding, stride}.of(pad(x, padding, padding));
  return flatten(flatten(clone(patches), -2, -1), -4, -2);
}

Tensor columns_to_image(const Tensor& columns, const Dims& size, const Dims& kernel, const Dims& dilation,
                        const Dims& padding, const Dims& stride) {
  require((columns.rank() == 2 || columns.rank() == 3) && size.size() == 2 && padding.size() == 2,
          "it needs columns");
  require(kernel.size() == 2 && std::ranges::min(kernel) > 0, "the window is empty");
  const Dims leading =
      joined(part_of(columns.shape(), 0, columns.rank() - 2), {columns.size(-2) / product_of(kernel)});
  const Tensor padded = zeros(joined(leading, {size[0] + (2 * padding[0]), size[1] + (2 * padding[1])}),
                              columns.dtype(), columns.device());
  const Tensor patches = Patches{kernel, dilation, padding, stride}.of(padded);
  require(
      columns.size(-2) % product_of(kernel) == 0 && columns.size(-1) == patches.size(-2) * patches.size(-1),
      "the columns do not fit the image");
  const Tensor terms = reshape(columns, patches.shape());
  // Taps that lie within one stride never meet, so they are added at once.
  const auto taps_apart = [&](int i) { return ((stride[i] - 1) / dilation[i]) + 1; };
  for (std::int64_t row = 0; row < kernel[0]; row += taps_apart(0)) {
    for (std::int64_t column = 0; column < kernel[1]; column += taps_apart(1)) {
      const auto taps_of = [&](const Tensor& x) {
        return slice(slice(x, -4, row, row + taps_apart(0)), -3, column, column + taps_apart(1));
      };
      assign(taps_of(patches), taps_of(patches) + taps_of(terms));
    }
  }
  return slice(slice(padded, -2, padding[0], padding[0] + size[0]), -1, padding[1], padding[1] + size[1]);
}

Tensor unfold_backward(const Tensor& gradient, const Dims& shape, std::int64_t dimension, std::int64_t size,
                       std::int64_t step) {
  if (shape.empty()) return sum(gradient);
  require(gradient.rank() == shape.size() + 1, "the gradient has the wrong rank");
  const int axis = axis_of(empty(shape, gradient.dtype(), gradient.device()), dimension);
  const Tensor sources = unfold(arange(shape[axis], DType::i64, gradient.device()), 0, size, step);
  Dims order = axis_range(0, shape.size());
  order.insert(axis + 1, shape.size());
  return spread(flatten(permute(gradient, order), axis, axis + 1), axis, sources, shape[axis]);
}

}  // namespace

Table patch_ops() {
  return {
      {"im2col", image_to_columns},
      on_floats("col2im", columns_to_image),
      on_floats("unfold_backward", unfold_backward),
  };
}

}  // namespace torch_frit::ops
