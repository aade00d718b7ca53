#include <algorithm>
#include <optional>

#include <frit/views.h>

#include "ir/layout.h"
#include "ops/primitives.h"
#include "support/arithmetic.h"

namespace frit {
namespace {

using ops::require_defined;
using ops::resolve_axis;

Tensor view_of(const Tensor& x, const Layout& layout) { return {x.handle(), x.dtype(), layout}; }

Layout without_axis(Layout layout, int axis) {
  layout.sizes.erase(axis);
  layout.strides.erase(axis);
  return layout;
}

/// `shape` with its -1 replaced, once it is known to hold as many elements as `x`.
Dims infer_shape(const Tensor& x, Dims shape) {
  const auto reject = [&](std::string_view reason) {
    fail("reshape: cannot view {} as {}: {}", to_string(x), to_string(shape), reason);
  };
  std::int64_t* unknown = nullptr;
  std::int64_t count = 1;
  for (std::int64_t& size : shape) {
    if (size == -1 && unknown == nullptr) {
      unknown = &size;
    } else if (size < 0) {
      reject("only one size may be -1, and no other negative");
    } else if (__builtin_mul_overflow(count, size, &count)) {
      reject("the element counts differ");
    }
  }
  if (unknown == nullptr) {
    if (count != x.element_count()) reject("the element counts differ");
  } else if (count != 0 && x.element_count() % count == 0) {
    *unknown = x.element_count() / count;
  } else {
    reject("the -1 cannot be inferred");
  }
  return shape;
}

/// Strides that walk a non-empty layout in row-major order under another shape. From the inside out, old axes
/// are merged into an evenly spaced run until the next new axis can be cut from it.
std::optional<Dims> strides_for(const Layout& layout, const Dims& shape) {
  Dims strides = shape;
  int old_axis = layout.rank();
  std::int64_t run_length = 1;
  std::int64_t run_stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    while (run_length % shape[axis] != 0) {
      if (layout.sizes[--old_axis] == 1) continue;
      if (run_length == 1) run_stride = layout.strides[old_axis];
      if (layout.strides[old_axis] != run_stride * run_length) return std::nullopt;
      run_length *= layout.sizes[old_axis];
    }
    strides[axis] = run_stride;
    run_stride *= shape[axis];
    run_length /= shape[axis];
  }
  return strides;
}

}  // namespace

Tensor reshape(const Tensor& x, const Dims& shape) {
  require_defined("reshape", x);
  const Dims sizes = infer_shape(x, shape);
  if (x.element_count() == 0) return view_of(x, Layout::contiguous(sizes));
  if (const auto strides = strides_for(x.layout(), sizes)) {
    return view_of(x, {sizes, *strides, x.layout().offset});
  }
  return view_of(clone(x), Layout::contiguous(sizes));
}

Tensor flatten(const Tensor& x, int first, int last) {
  if (x.rank() == 0) return reshape(x, {1});
  first = resolve_axis("flatten", x, first);
  last = resolve_axis("flatten", x, last);
  if (first > last) fail("flatten: axis {} of {} comes after axis {}", first, to_string(x), last);
  Dims shape = x.shape();
  for (int axis = last; axis > first; --axis) {
    shape[first] *= shape[axis];
    shape.erase(axis);
  }
  return reshape(x, shape);
}

Tensor permute(const Tensor& x, const Dims& axes) {
  require_defined("permute", x);
  Layout layout{.offset = x.layout().offset};
  std::uint32_t seen = 0;
  for (const std::int64_t listed : axes) {
    const int axis = resolve_axis("permute", x, listed);
    seen |= 1U << axis;
    layout.sizes.push_back(x.shape()[axis]);
    layout.strides.push_back(x.layout().strides[axis]);
  }
  if (axes.size() != x.rank() || seen != low_bits(x.rank())) {
    fail("permute: {} must name each axis of {} once", to_string(axes), to_string(x));
  }
  return view_of(x, layout);
}

Tensor transpose(const Tensor& x, int a, int b) {
  a = resolve_axis("transpose", x, a);
  b = resolve_axis("transpose", x, b);
  Layout layout = x.layout();
  std::swap(layout.sizes[a], layout.sizes[b]);
  std::swap(layout.strides[a], layout.strides[b]);
  return view_of(x, layout);
}

Tensor expand(const Tensor& x, const Dims& shape) {
  require_defined("expand", x);
  const int added = shape.size() - x.rank();
  Layout layout{shape, Dims::filled(shape.size(), 0), x.layout().offset};
  for (int axis = 0; added >= 0 && axis < x.rank(); ++axis) {
    std::int64_t& size = layout.sizes[axis + added];
    if (size == -1) size = x.shape()[axis];
    if (size == x.shape()[axis]) layout.strides[axis + added] = x.layout().strides[axis];
  }
  const bool has_negative = std::ranges::any_of(layout.sizes, [](std::int64_t size) { return size < 0; });
  if (has_negative || !ir::broadcasts_to(x.shape(), layout.sizes)) {
    fail("expand: cannot broadcast {} to {}", to_string(x), to_string(shape));
  }
  return view_of(x, layout);
}

Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  axis = resolve_axis("slice", x, axis);
  if (step == 0) fail("slice: the step must not be 0");
  const std::int64_t size = x.shape()[axis];
  // Going backwards, the bounds lie in [-1, size - 1].
  const std::int64_t lowest = step < 0 ? -1 : 0;
  const auto resolve = [&](std::int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, lowest, lowest + size);
  };
  start = resolve(start);
  stop = step < 0 && stop == to_end ? -1 : resolve(stop);

  Layout layout = x.layout();
  const bool has_elements = step > 0 ? start < stop : start > stop;
  layout.sizes[axis] = has_elements ? ((stop - start - (step > 0 ? 1 : -1)) / step) + 1 : 0;
  if (has_elements) layout.offset += start * layout.strides[axis];
  if (layout.sizes[axis] > 1) layout.strides[axis] *= step;
  return view_of(x, layout);
}

Tensor select(const Tensor& x, int axis, std::int64_t index) {
  axis = resolve_axis("select", x, axis);
  const std::int64_t size = x.shape()[axis];
  if (index < -size || index >= size) {
    fail("select: index {} is out of range for axis {} of {}", index, axis, to_string(x));
  }
  Layout layout = without_axis(x.layout(), axis);
  layout.offset += (index < 0 ? index + size : index) * x.layout().strides[axis];
  return view_of(x, layout);
}

std::vector<Tensor> split(const Tensor& x, int axis, std::int64_t parts) {
  axis = resolve_axis("split", x, axis);
  if (parts < 1 || x.shape()[axis] % parts != 0) {
    fail("split: axis {} of {} does not divide into {} equal parts", axis, to_string(x), parts);
  }
  const std::int64_t size = x.shape()[axis] / parts;
  std::vector<Tensor> result;
  result.reserve(parts);
  for (std::int64_t part = 0; part < parts; ++part) {
    result.push_back(slice(x, axis, part * size, (part + 1) * size));
  }
  return result;
}

Tensor flip(const Tensor& x, int axis) { return slice(x, resolve_axis("flip", x, axis), -1, to_end, -1); }

Tensor squeeze(const Tensor& x, int axis) {
  axis = resolve_axis("squeeze", x, axis);
  if (x.shape()[axis] != 1) fail("squeeze: axis {} of {} does not have size 1", axis, to_string(x));
  return view_of(x, without_axis(x.layout(), axis));
}

Tensor unsqueeze(const Tensor& x, int axis) {
  axis = resolve_axis("unsqueeze", x, axis, 1);
  Layout layout = x.layout();
  layout.strides.insert(axis, axis < x.rank() ? layout.sizes[axis] * layout.strides[axis] : 1);
  layout.sizes.insert(axis, 1);
  return view_of(x, layout);
}

Tensor unfold(const Tensor& x, int axis, std::int64_t size, std::int64_t step) {
  axis = resolve_axis("unfold", x, axis);
  if (step < 1) fail("unfold: the step must be positive, not {}", step);
  if (size < 0 || size > x.shape()[axis]) {
    fail("unfold: a window of {} does not fit in axis {} of {}", size, axis, to_string(x));
  }
  Layout layout = x.layout();
  layout.sizes.push_back(size);
  layout.strides.push_back(layout.strides[axis]);
  layout.sizes[axis] = ((x.shape()[axis] - size) / step) + 1;
  if (layout.sizes[axis] > 1) layout.strides[axis] *= step;
  return view_of(x, layout);
}

Tensor as_strided(const Tensor& x, const Dims& shape, const Dims& strides, std::int64_t offset) {
  require_defined("as_strided", x);
  if (shape.size() != strides.size()) {
    fail("as_strided: the shape {} and the strides {} differ in length", to_string(shape),
         to_string(strides));
  }
  Layout layout{shape, strides};
  if (__builtin_add_overflow(x.layout().offset, offset, &layout.offset)) {
    fail("as_strided: the offset {} is outside the storage", offset);
  }
  return view_of(x, layout);
}

Tensor bit_cast(const Tensor& x, DType dtype) {
  require_defined("bit_cast", x);
  Layout layout = x.layout();
  if (size_of(dtype) == size_of(x.dtype())) return {x.handle(), dtype, layout};

  const auto reject = [&](std::string_view reason) {
    fail("bit_cast: cannot view {} as {}: {}", to_string(x), name_of(dtype), reason);
  };
  const auto rescale = [&](std::int64_t& elements) {
    const std::int64_t bytes = elements * size_of(x.dtype());
    if (bytes % size_of(dtype) != 0) reject("its rows do not start and end on whole elements");
    elements = bytes / size_of(dtype);
  };
  const int last = x.rank() - 1;
  if (last < 0 || (layout.sizes[last] > 1 && layout.strides[last] != 1)) {
    reject("it needs a contiguous last axis");
  }
  layout.strides[last] = 1;
  rescale(layout.sizes[last]);
  rescale(layout.offset);
  for (int axis = 0; axis < last; ++axis) {
    if (layout.sizes[axis] > 1) rescale(layout.strides[axis]);
  }
  return {x.handle(), dtype, layout};
}

Tensor clone(const Tensor& x) {
  return ops::submit(x, {.code = OpCode::cast, .inputs = {x}, .dtype = x.dtype()});
}

Tensor contiguous(const Tensor& x) {
  require_defined("contiguous", x);
  return x.layout().is_contiguous() ? x : clone(x);
}

void assign(const Tensor& destination, const Operand& source) {
  require_defined("assign", destination);
  if (source.is_tensor() && !ir::broadcasts_to(source.tensor().shape(), destination.shape())) {
    fail("assign: cannot broadcast {} to {}", to_string(source.tensor()), to_string(destination));
  }
  ops::submit(destination,
              {.code = OpCode::cast, .inputs = {source.borrowed()}, .destination = &destination});
}

}  // namespace frit
