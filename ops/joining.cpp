#include <algorithm>

#include <frit/creation.h>
#include <frit/indexing.h>
#include <frit/views.h>

#include "ops/primitives.h"

// Tensors that are assembled from pieces. Each piece is a write into a view of an empty or a filled one.

namespace frit {
namespace {

std::int64_t grown_size(std::string_view name, std::int64_t size, std::int64_t added) {
  if (__builtin_add_overflow(size, added, &size)) fail("{}: the result is too large", name);
  return size;
}

std::int64_t repeated_size(std::string_view name, std::int64_t size, std::int64_t count) {
  if (count < 0) fail("{}: the count {} is negative", name, count);
  if (__builtin_mul_overflow(size, count, &size)) fail("{}: the result is too large", name);
  return size;
}

Dims padded_shape(const Tensor& x, const Dims& before, const Dims& after) {
  ops::require_defined("pad", x);
  const auto reject = [&](std::string_view reason) {
    fail("pad: cannot pad {} by {} and {}: {}", to_string(x), to_string(before), to_string(after), reason);
  };
  if (before.size() != after.size()) reject("the two lists differ in length");
  if (before.size() > x.rank()) reject("it has too few axes");
  Dims shape = x.shape();
  for (int i = 0; i < before.size(); ++i) {
    std::int64_t& size = shape[x.rank() - before.size() + i];
    const std::int64_t left = grown_size("pad", size, std::min<std::int64_t>(before[i], 0));
    if (left < 0 || (after[i] < 0 && left + after[i] < 0)) reject("that crops more than there is");
    size = grown_size("pad", grown_size("pad", size, before[i]), after[i]);
  }
  return shape;
}

/// What comes next beyond one end of an axis: as much as one view can show, up to `count`.
Tensor continuation(const Tensor& x, int axis, bool is_after, std::int64_t count, PadMode mode) {
  const std::int64_t size = x.size(axis);
  const auto at_end = [&](bool is_last, std::int64_t skipped, std::int64_t length) {
    const std::int64_t first = is_last ? size - skipped - length : skipped;
    return slice(x, axis, first, first + length);
  };
  if (mode == PadMode::replicate || size == 1) {
    Dims shape = x.shape();
    shape[axis] = count;
    return expand(at_end(is_after, 0, 1), shape);
  }
  if (mode == PadMode::circular) return at_end(!is_after, 0, std::min(count, size));
  return flip(at_end(is_after, 1, std::min(count, size - 1)), axis);
}

/// Fills both ends of an axis of `whole`, which has `middle` from `start` on. A margin that is longer than
/// that goes on from itself, and so doubles at each step.
void fill_margins(const Tensor& whole, const Tensor& middle, int axis, std::int64_t start, PadMode mode) {
  for (const bool is_after : {false, true}) {
    Tensor filled = middle;
    std::int64_t first = start;
    std::int64_t end = start + middle.size(axis);
    while (const std::int64_t left = is_after ? whole.size(axis) - end : first) {
      const Tensor next = continuation(filled, axis, is_after, left, mode);
      const std::int64_t place = is_after ? end : first - next.size(axis);
      assign(slice(whole, axis, place, place + next.size(axis)), next);
      first = std::min(first, place);
      end = std::max(end, place + next.size(axis));
      filled = slice(whole, axis, first, end);
    }
  }
}

}  // namespace

Tensor concatenate(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("concatenate: there are no tensors to join");
  const Tensor& first = parts.front();
  axis = ops::resolve_axis("concatenate", first, axis);
  DType dtype = first.dtype();
  Dims shape = first.shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) {
    ops::require_defined("concatenate", part);
    Dims others = part.shape();
    if (part.rank() == first.rank()) others[axis] = first.shape()[axis];
    if (others != first.shape()) {
      fail("concatenate: cannot join {} and {} along axis {}: their other axes differ", to_string(first),
           to_string(part), axis);
    }
    shape[axis] = grown_size("concatenate", shape[axis], part.shape()[axis]);
    dtype = promote(dtype, part.dtype());
  }
  Tensor result = empty(shape, dtype, first.device());
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    assign(slice(result, axis, start, start + part.shape()[axis]), part);
    start += part.shape()[axis];
  }
  return result;
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("stack: there are no tensors to join");
  std::vector<Tensor> layers;
  layers.reserve(parts.size());
  for (const Tensor& part : parts) {
    layers.push_back(unsqueeze(part, ops::resolve_axis("stack", part, axis, 1)));
    if (part.shape() != parts.front().shape()) {
      fail("stack: {} and {} differ in shape", to_string(parts.front()), to_string(part));
    }
  }
  return concatenate(layers, axis);
}

Tensor pad(const Tensor& x, const Dims& before, const Dims& after, Scalar value) {
  const Dims shape = padded_shape(x, before, after);
  Tensor result = full(shape, value, x.dtype(), x.device());
  // Both views shrink to the part that they share.
  Tensor source = x;
  Tensor inside = result;
  for (int i = 0; i < before.size(); ++i) {
    const int axis = x.rank() - before.size() + i;
    const std::int64_t start = std::max<std::int64_t>(before[i], 0);
    const std::int64_t stop = shape[axis] - std::max<std::int64_t>(after[i], 0);
    inside = slice(inside, axis, start, stop);
    source = slice(source, axis, start - before[i], stop - before[i]);
  }
  assign(inside, source);
  return result;
}

Tensor pad(const Tensor& x, const Dims& before, const Dims& after, PadMode mode) {
  const Dims shape = padded_shape(x, before, after);
  const int first = x.rank() - before.size();
  // What one side crops, the other may mirror or wrap to. So it is cropped last.
  Dims grown = x.shape();
  Dims starts = Dims::filled(x.rank(), 0);
  for (int axis = first; axis < x.rank(); ++axis) {
    starts[axis] = std::max<std::int64_t>(before[axis - first], 0);
    grown[axis] += starts[axis] + std::max<std::int64_t>(after[axis - first], 0);
    if (x.size(axis) == 0 && grown[axis] > 0)
      fail("pad: axis {} of {} has no elements to pad with", axis, to_string(x));
  }
  Tensor result = empty(grown, x.dtype(), x.device());
  const auto inside = [&](int end_axis) {
    Tensor view = result;
    for (int axis = first; axis < end_axis; ++axis)
      view = slice(view, axis, starts[axis], starts[axis] + x.size(axis));
    return view;
  };
  assign(inside(x.rank()), x);
  for (int axis = x.rank() - 1; axis >= first; --axis)
    fill_margins(inside(axis), axis == x.rank() - 1 ? x : inside(axis + 1), axis, starts[axis], mode);
  if (grown == shape) return result;
  for (int axis = first; axis < x.rank(); ++axis) {
    const std::int64_t start = starts[axis] - before[axis - first];
    result = slice(result, axis, start, start + shape[axis]);
  }
  return clone(result);
}

Tensor repeat(const Tensor& x, const Dims& counts) {
  ops::require_defined("repeat", x);
  if (counts.size() < x.rank()) {
    fail("repeat: {} needs a count for each axis of {}", to_string(counts), to_string(x));
  }
  if (counts.size() > x.rank()) return repeat(unsqueeze(x, 0), counts);

  // One copy of a view in which each repeated axis has another before it, of stride 0.
  Dims shape = x.shape();
  Layout tiles = x.layout();
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    shape[axis] = repeated_size("repeat", shape[axis], counts[axis]);
    if (counts[axis] == 1) continue;
    if (tiles.rank() == max_rank) {
      Dims remaining = counts;
      remaining[axis] = 1;
      const Tensor positions = arange(shape[axis], DType::i64, x.device());
      return repeat(index_select(x, axis, fmod(positions, x.shape()[axis])), remaining);
    }
    tiles.sizes.insert(axis, counts[axis]);
    tiles.strides.insert(axis, 0);
  }
  return reshape(clone(as_strided(x, tiles.sizes, tiles.strides)), shape);
}

Tensor repeat_interleave(const Tensor& x, int axis, std::int64_t count) {
  axis = ops::resolve_axis("repeat_interleave", x, axis);
  Dims shape = x.shape();
  shape[axis] = repeated_size("repeat_interleave", shape[axis], count);
  Dims runs = x.shape();
  runs.insert(axis + 1, count);
  return reshape(clone(expand(unsqueeze(x, axis + 1), runs)), shape);
}

}  // namespace frit
