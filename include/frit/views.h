#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include <frit/operation_ir.h>
#include <frit/tensor.h>

// A view shares its input's storage and queues nothing. A negative axis counts from the end.

namespace frit {

/// The same elements in row-major order; one size may be -1, and is inferred. A view if strides can express
/// it, and otherwise a copy.
FRIT_API Tensor reshape(const Tensor& x, const Dims& shape);

/// `reshape` that merges the axes from `first` to `last`, both included.
FRIT_API Tensor flatten(const Tensor& x, int first = 0, int last = -1);

/// Axis `k` of the result is axis `axes[k]` of `x`.
FRIT_API Tensor permute(const Tensor& x, const Dims& axes);
FRIT_API Tensor transpose(const Tensor& x, int a = -2, int b = -1);

/// Repeats axes of size 1, and adds leading axes, with a stride of 0. A size of -1 keeps that axis.
FRIT_API Tensor expand(const Tensor& x, const Dims& shape);

/// As the `stop` of a slice: go on to the end, in the direction of the step.
inline constexpr std::int64_t to_end = std::numeric_limits<std::int64_t>::max();

/// Python's `x[start:stop:step]` on one axis: negative bounds count from the end, bounds are clamped, and the
/// step may be negative.
FRIT_API Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t stop = to_end,
                      std::int64_t step = 1);

/// The elements at one position of an axis, without that axis.
FRIT_API Tensor select(const Tensor& x, int axis, std::int64_t index);

/// `parts` slices of equal size.
FRIT_API std::vector<Tensor> split(const Tensor& x, int axis, std::int64_t parts);

FRIT_API Tensor flip(const Tensor& x, int axis);

/// Removes an axis of size 1.
FRIT_API Tensor squeeze(const Tensor& x, int axis);

/// Adds an axis of size 1, which is `axis` of the result.
FRIT_API Tensor unsqueeze(const Tensor& x, int axis);

/// Windows of `size` elements, `step` apart: `axis` counts the windows, and a new last axis runs along each.
FRIT_API Tensor unfold(const Tensor& x, int axis, std::int64_t size, std::int64_t step);

/// Any view inside the storage of `x`. `offset` counts from the first element of `x`.
FRIT_API Tensor as_strided(const Tensor& x, const Dims& shape, const Dims& strides, std::int64_t offset = 0);

/// The same bytes as another dtype. If the widths differ, the last axis must be contiguous, and is rescaled.
FRIT_API Tensor bit_cast(const Tensor& x, DType dtype);

/// A contiguous copy.
FRIT_API Tensor clone(const Tensor& x);

/// `x` itself if it is contiguous, and otherwise a copy.
FRIT_API Tensor contiguous(const Tensor& x);

/// Writes a tensor or a scalar into a view, broadcast to its shape and cast to its dtype. The source is read
/// first, so the two may overlap.
FRIT_API void assign(const Tensor& destination, const Operand& source);

}  // namespace frit
