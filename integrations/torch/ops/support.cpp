#include "support.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

namespace torch_frit::ops {

void decline(const char* reason) { throw InvalidArgument(reason); }

void require_same_dtype(const Tensor& first, std::initializer_list<const Tensor*> others) {
  for (const Tensor* other : others) {
    require(!other->defined() || other->dtype() == first.dtype(), "the dtypes differ");
  }
}

double greatest_finite(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x1.ffcp15;
    case DType::bf16: return 0x1.fep127;
    case DType::f32: return std::numeric_limits<float>::max();
    case DType::f64: return std::numeric_limits<double>::max();
    default: return std::ldexp(1.0, (8 * size_of(dtype)) - int{is_signed_integer(dtype)}) - 1;
  }
}

void require_filler(const Operand& value, DType dtype) {
  if (value.is_tensor()) return require(value.tensor().rank() == 0, "the value has dimensions");
  const auto number = value.scalar().as<double>();
  const double greatest = greatest_finite(dtype);
  require(dtype == DType::boolean || (is_float(dtype) && !std::isfinite(number)) ||
              (number <= greatest && number >= -greatest - int{is_signed_integer(dtype)}),
          "the value does not fit the dtype");
}

void require_like_elements(Scalar number, DType dtype) {
  if (!is_integer(dtype)) return;
  require(number.as<double>() == std::trunc(number.as<double>()), "a number is not whole");
  require_filler(number, dtype);
}

int axis_of(const Tensor& x, std::int64_t dimension) {
  const int rank = std::max(x.rank(), 1);
  require(dimension >= -rank && dimension < rank, "the dimension is out of range");
  return static_cast<int>(dimension < 0 ? dimension + rank : dimension);
}

Tensor at_least_1d(const Tensor& x) { return x.rank() == 0 ? unsqueeze(x, 0) : x; }

Dims axes_of(const Tensor& x, const std::optional<Dims>& dimensions) {
  if (!dimensions || dimensions->empty()) return axis_range(0, x.rank());
  Dims axes;
  for (const std::int64_t dimension : *dimensions) axes.push_back(axis_of(x, dimension));
  return x.rank() == 0 && axes.size() == 1 ? Dims() : axes;
}

Dims axis_range(int first, int end) {
  Dims axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Dims part_of(const Dims& list, int first, int end) {
  require(first >= 0 && first <= end && end <= list.size(), "there are too few dimensions");
  return Dims(std::span(list.begin() + first, list.begin() + end));
}

Dims joined(const Dims& first, const Dims& second) {
  Dims both = first;
  for (const std::int64_t entry : second) both.push_back(entry);
  return both;
}

std::int64_t product_of(const Dims& sizes) { return Layout::contiguous(sizes).element_count(); }

Dims per_axis(const Dims& list, int count) {
  require(list.size() == 1 || list.size() == count, "a list has the wrong length");
  return list.size() == count ? list : Dims::filled(count, list[0]);
}

Dims resized(Dims shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

Dims broadcast_shape(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Dims shape = a;
  for (int axis = 0; axis < b.size(); ++axis) {
    std::int64_t& size = shape[axis + a.size() - b.size()];
    require(size == b[axis] || size == 1 || b[axis] == 1, "the shapes do not broadcast");
    if (size == 1) size = b[axis];
  }
  return shape;
}

Tensor along(const Tensor& x, int axis, int rank) {
  return reshape(x, resized(Dims::filled(rank, 1), axis, x.element_count()));
}

Tensor positions_along(const Tensor& x, int axis) {
  return along(arange(x.size(axis), DType::i64, x.device()), axis_of(x, axis), x.rank());
}

Tensor leading_block(const Tensor& x, const Dims& shape) {
  require(shape.size() == x.rank() && std::ranges::equal(shape, x.shape(), std::less_equal()),
          "the index is larger than the tensor");
  return as_strided(x, shape, x.layout().strides);
}

Tensor widened(const Tensor& x) {
  require(!x.defined() || is_float(x.dtype()), "it needs floats");
  return unrounded(x);
}

Tensor unrounded(const Tensor& x) { return x.defined() && is_half(x.dtype()) ? cast(x, DType::f32) : x; }

Tensor wrapped(const Tensor& index, std::int64_t size) {
  require(index.dtype() == DType::i64 || index.dtype() == DType::i32, "indices must be int64 or int32");
  return index_offset(index, size);
}

Tensor spread(const Tensor& x, int axis, const Tensor& index, std::int64_t size) {
  require(x.size(axis) == index.element_count(), "the gradient has the wrong shape");
  Tensor result = zeros(resized(x.shape(), axis, size), x.dtype(), x.device());
  scatter_add(result, axis, along(index, axis, x.rank()), x);
  return result;
}

Tensor count_begun(const Tensor& starts, std::int64_t length) {
  const Tensor places = clamp(cast(starts, DType::i64), 0, length);
  return cumsum(slice(spread(ones_like(places), 0, places, length + 1), 0, 0, length), 0);
}

bool holds_everywhere(const Tensor& condition) { return all(condition).item<bool>(); }

Tensor search_sorted(const Tensor& rows, const Tensor& values, bool right) {
  const std::int64_t length = rows.size(-1);
  Tensor count = zeros(values.shape(), DType::i64, values.device());
  for (auto step = std::bit_floor(static_cast<std::uint64_t>(length)); step > 0; step /= 2) {
    const Tensor next = count + step;
    const Tensor probe = gather(rows, -1, minimum(next, length) - 1);
    // Negated, so that a NaN comes after every number.
    count = where((next <= length) & ~(right ? probe > values : probe >= values), next, count);
  }
  return count;
}

Tensor norm_of(const Tensor& x, double order, const Axes& axes, bool keep_dims) {
  if (order == 2) return sqrt(sum(square(x), axes, keep_dims));
  if (order == 1) return sum(abs(x), axes, keep_dims);
  if (order == 0) return sum(cast(x != 0, x.dtype()), axes, keep_dims);
  if (order == infinity) return max(abs(x), axes, keep_dims);
  if (order == -infinity) return min(abs(x), axes, keep_dims);
  return pow(sum(pow(abs(x), order), axes, keep_dims), 1 / order);
}

Tensor safe_softmax(const Tensor& x, int axis) {
  if (x.element_count() == 0) return x;
  const Tensor peak = max(x, axis, true);
  const Tensor weights = exp(x - where(peak == -infinity, 0, peak));
  // Any other row holds a weight of 1.
  return weights * reciprocal(maximum(sum(weights, axis, true), 1));
}

Tensor hypotenuse(const Tensor& a, const Tensor& b) {
  const Tensor longer = maximum(abs(a), abs(b));
  const Tensor length = longer * sqrt(1 + square(minimum(abs(a), abs(b)) / longer));
  return where(isinf(a) | isinf(b), infinity, where(longer == 0, 0, length));
}

Tensor sign_bit(const Tensor& x) {
  if (!is_float(x.dtype())) return x < 0;
  return bit_cast(x, x.dtype() == DType::f64 ? DType::i64 : DType::i32) < 0;
}

Tensor log_add_exp(const Tensor& a, const Tensor& b) {
  return where(isinf(a) & (a == b), a, maximum(a, b) + log1p(exp(-abs(a - b))));
}

}  // namespace torch_frit::ops
