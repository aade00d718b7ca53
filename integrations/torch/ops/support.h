#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>

#include <frit/creation.h>
#include <frit/elementwise.h>
#include <frit/indexing.h>
#include <frit/reductions.h>
#include <frit/views.h>

#include "lowering.h"

// What the tables share.

namespace torch_frit::ops {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Leaves the call to the CPU.
[[noreturn]] void decline(const char* reason);

inline void require(bool condition, const char* otherwise) {
  if (!condition) decline(otherwise);
}

/// Undefined tensors are passed over.
void require_same_dtype(const Tensor& first, std::initializer_list<const Tensor*> others);

double greatest_finite(DType dtype);

/// For a value that fills elements: a number that the dtype has room for, or a tensor of rank 0.
void require_filler(const Operand& value, DType dtype);

/// For a number that works on elements of the dtype. If they are integers, it must be one that they hold.
void require_like_elements(Scalar number, DType dtype);

// Axes. Torch lets a tensor of rank 0 have one.

int axis_of(const Tensor& x, std::int64_t dimension);
Tensor at_least_1d(const Tensor& x);

/// The axes that a reduction names. None, or an empty list, means all.
Dims axes_of(const Tensor& x, const std::optional<Dims>& dimensions);

/// `first`, `first + 1`, ..., before `end`.
Dims axis_range(int first, int end);

/// The entries of a list from `first`, before `end`.
Dims part_of(const Dims& list, int first, int end);
Dims joined(const Dims& first, const Dims& second);
std::int64_t product_of(const Dims& sizes);

/// A list with an entry for each of `count` axes, from one that may have a single entry for them all.
Dims per_axis(const Dims& list, int count);

/// `shape` with another size on one axis.
Dims resized(Dims shape, int axis, std::int64_t size);

Dims broadcast_shape(const Dims& a, const Dims& b);

// Tensors.

/// The elements of `x` in a row, which is `axis` of a tensor of that rank.
Tensor along(const Tensor& x, int axis, int rank);

/// Each position of an axis of `x`, as i64, in a shape that broadcasts to it.
Tensor positions_along(const Tensor& x, int axis);

/// The view of `x` that has that shape and starts at its first element.
Tensor leading_block(const Tensor& x, const Dims& shape);

/// A float tensor in the dtype that it is computed in. An undefined one stays so.
Tensor widened(const Tensor& x);

/// The same for a tensor of any dtype: only f16 and bf16 change.
Tensor unrounded(const Tensor& x);

/// Counts negative indices from the end, and checks them all.
Tensor wrapped(const Tensor& index, std::int64_t size);

/// Zeros with `size` on one axis, to which each slice of `x` is added where the vector `index` says: the
/// transpose of `index_select`.
Tensor spread(const Tensor& x, int axis, const Tensor& index, std::int64_t size);

/// For each position below `length`, how many of the `starts` are not beyond it.
Tensor count_begun(const Tensor& starts, std::int64_t length);

/// Waits for a boolean tensor, and says whether all of it is true.
bool holds_everywhere(const Tensor& condition);

/// How many elements of each sorted row come before each of that row's `values`; with `right`, equal ones do.
Tensor search_sorted(const Tensor& rows, const Tensor& values, bool right);

/// The `order`-norm, which may be 0 or infinite.
Tensor norm_of(const Tensor& x, double order, const Axes& axes, bool keep_dims);

/// The softmax, except that a row of nothing but -inf gives zeros.
Tensor safe_softmax(const Tensor& x, int axis);

Tensor hypotenuse(const Tensor& a, const Tensor& b);

/// Whether it is negative, or a negative zero or NaN. The floats must not be halves.
Tensor sign_bit(const Tensor& x);

Tensor log_add_exp(const Tensor& a, const Tensor& b);

}  // namespace torch_frit::ops
