#pragma once

#include <cstdint>
#include <vector>

#include <frit/operation_ir.h>
#include <frit/tensor.h>

// Indices may have any integer dtype. One outside [0, size) is found when the op runs, and reading the result
// then throws `ExecutionError`.

namespace frit {

/// `result[.., i, ..] = x[.., index[.., i, ..], ..]`. The two have one rank, and broadcast on the other axes.
FRIT_API Tensor gather(const Tensor& x, int axis, const Tensor& index);

/// Whole slices of `x`: the axes of `index` take the place of `axis`.
FRIT_API Tensor index_select(const Tensor& x, int axis, const Tensor& index);

/// Rows of a matrix: the result has the shape of `index`, and then the width of `table`.
FRIT_API Tensor embedding(const Tensor& table, const Tensor& index);

/// In place: `destination[.., index[.., i, ..], ..] = values[.., i, ..]`, and the last write wins. `index`
/// and `values` broadcast on the other axes.
FRIT_API void scatter(const Tensor& destination, int axis, const Tensor& index, const Operand& values);

/// `scatter` with `+=`, in the order of `i`.
FRIT_API void scatter_add(const Tensor& destination, int axis, const Tensor& index, const Operand& values);

/// `scatter` with `*=`, `minimum` and `maximum`. What the destination held takes part.
FRIT_API void scatter_multiply(const Tensor& destination, int axis, const Tensor& index,
                               const Operand& values);
FRIT_API void scatter_min(const Tensor& destination, int axis, const Tensor& index, const Operand& values);
FRIT_API void scatter_max(const Tensor& destination, int axis, const Tensor& index, const Operand& values);

/// How far each index lies along an axis of that size and stride, as i64. Here alone, a negative index counts
/// from the end. The sum of those for several axes picks among the elements of a storage, and yet each index
/// is checked against its own axis.
FRIT_API Tensor index_offset(const Tensor& index, std::int64_t size, std::int64_t stride = 1);

/// The row-major positions of the elements that are not zero, as a vector of i64. It waits for `x`, since
/// their number is the result's size.
FRIT_API Tensor flat_nonzero(const Tensor& x);

/// Joins tensors along an axis, in their promoted dtype.
FRIT_API Tensor concatenate(const std::vector<Tensor>& parts, int axis = 0);

/// Joins tensors of one shape along a new axis.
FRIT_API Tensor stack(const std::vector<Tensor>& parts, int axis = 0);

/// What lies beyond the edges of `a b c`.
enum class PadMode : std::uint8_t {
  reflect,    ///< c b | a b c | b a
  replicate,  ///< a a | a b c | c c
  circular,   ///< b c | a b c | a b
};

/// Grows the last `before.size()` axes by that many elements on each side. A negative amount crops.
FRIT_API Tensor pad(const Tensor& x, const Dims& before, const Dims& after, Scalar value = 0);
FRIT_API Tensor pad(const Tensor& x, const Dims& before, const Dims& after, PadMode mode);

/// Tiles the whole tensor `counts[k]` times along each axis. Extra counts add leading axes.
FRIT_API Tensor repeat(const Tensor& x, const Dims& counts);

/// Repeats each element `count` times along an axis.
FRIT_API Tensor repeat_interleave(const Tensor& x, int axis, std::int64_t count);

/// Zeroes what is above (`tril`) or below (`triu`) a diagonal of the last two axes; 0 is the main one.
FRIT_API Tensor tril(const Tensor& x, std::int64_t diagonal = 0);
FRIT_API Tensor triu(const Tensor& x, std::int64_t diagonal = 0);

}  // namespace frit
