#include <algorithm>

#include <frit/creation.h>
#include <frit/indexing.h>
#include <frit/views.h>

#include "ops/primitives.h"

namespace frit {
namespace {

void require_index(std::string_view name, const Tensor& index) {
  ops::require_defined(name, index);
  if (!is_integer(index.dtype())) fail("{}: the index must hold integers, but is {}", name, to_string(index));
}

void require_index_for(std::string_view name, const Tensor& x, const Tensor& index) {
  require_index(name, index);
  if (index.rank() != x.rank()) {
    fail("{}: the index {} must have the rank of {}", name, to_string(index), to_string(x));
  }
}

Tensor select_slices(std::string_view name, const Tensor& x, int axis, const Tensor& index) {
  require_index(name, index);
  if (index.rank() == 0) return squeeze(select_slices(name, x, axis, unsqueeze(index, 0)), axis);
  // The gather runs along the index's last axis. `x` is broadcast over its others, and it over those of `x`.
  Dims source_shape = x.shape();
  for (int added = 1; added < index.rank(); ++added) source_shape.insert(axis, 1);
  Dims index_shape = Dims::filled(source_shape.size(), 1);
  std::ranges::copy(index.shape(), index_shape.begin() + axis);
  return gather(reshape(x, source_shape), axis + index.rank() - 1, reshape(index, index_shape));
}

void scatter_with(OpCode code, const Tensor& destination, int axis, const Tensor& index,
                  const Operand& values) {
  const std::string_view name = ir::info_of(code).name;
  axis = ops::resolve_axis(name, destination, axis);
  require_index_for(name, destination, index);
  const ops::Converted updates(values, destination.dtype());
  ops::submit(
      destination,
      {.code = code, .inputs = {updates.operand(), index}, .destination = &destination, .axes = 1U << axis});
}

/// For each element of the last two axes, how far it is above the main diagonal.
Tensor diagonal_numbers(std::string_view name, const Tensor& x) {
  ops::require_defined(name, x);
  if (x.rank() < 2) fail("{}: {} is not a matrix or a batch of them", name, to_string(x));
  return arange(x.size(-1), DType::i64, x.device()) - ops::iota({x.size(-2), 1}, DType::i64, x.device());
}

}  // namespace

Tensor gather(const Tensor& x, int axis, const Tensor& index) {
  axis = ops::resolve_axis("gather", x, axis);
  require_index_for("gather", x, index);
  return ops::submit(x, {.code = OpCode::gather, .inputs = {x, index}, .axes = 1U << axis});
}

Tensor index_select(const Tensor& x, int axis, const Tensor& index) {
  return select_slices("index_select", x, ops::resolve_axis("index_select", x, axis), index);
}

Tensor embedding(const Tensor& table, const Tensor& index) {
  ops::require_defined("embedding", table);
  if (table.rank() != 2) fail("embedding: the table must be a matrix, but is {}", to_string(table));
  return select_slices("embedding", table, 0, index);
}

void scatter(const Tensor& destination, int axis, const Tensor& index, const Operand& values) {
  scatter_with(OpCode::scatter, destination, axis, index, values);
}

void scatter_add(const Tensor& destination, int axis, const Tensor& index, const Operand& values) {
  scatter_with(OpCode::scatter_add, destination, axis, index, values);
}

void scatter_multiply(const Tensor& destination, int axis, const Tensor& index, const Operand& values) {
  scatter_with(OpCode::scatter_product, destination, axis, index, values);
}

void scatter_min(const Tensor& destination, int axis, const Tensor& index, const Operand& values) {
  scatter_with(OpCode::scatter_min, destination, axis, index, values);
}

void scatter_max(const Tensor& destination, int axis, const Tensor& index, const Operand& values) {
  scatter_with(OpCode::scatter_max, destination, axis, index, values);
}

Tensor index_offset(const Tensor& index, std::int64_t size, std::int64_t stride) {
  require_index("index_offset", index);
  const ops::Converted wide(index, DType::i64);
  return ops::submit(index, {.code = OpCode::index_offset, .inputs = {*wide, size, stride}});
}

// A true element goes to the place that those before it have counted up to. The false ones go to spare places
// at the end, which are many so that they do not wait for each other. A GPU needs no order for a maximum.
Tensor flat_nonzero(const Tensor& x) {
  constexpr std::int64_t spare = 1024;
  ops::require_defined("flat_nonzero", x);
  const std::int64_t length = x.element_count();
  if (length == 0) return empty({0}, DType::i64, x.device());
  const DType dtype = ops::position_dtype(length + spare);
  const Tensor is_set = flatten(*ops::Converted(x, DType::boolean));
  const Tensor seen = ops::submit(x, {.code = OpCode::scan_sum, .inputs = {cast(is_set, dtype)}, .axes = 1});
  const auto count = cast(select(seen, 0, -1), DType::i64).item<std::int64_t>();
  const Tensor numbers = arange(length, dtype, x.device());
  const Tensor positions = zeros({count + spare}, dtype, x.device());
  scatter_max(positions, 0, where(is_set, seen - 1, (numbers & (spare - 1)) + count), numbers);
  return cast(slice(positions, 0, 0, count), DType::i64);
}

Tensor tril(const Tensor& x, std::int64_t diagonal) {
  return where(diagonal_numbers("tril", x) <= diagonal, x, false);
}

Tensor triu(const Tensor& x, std::int64_t diagonal) {
  return where(diagonal_numbers("triu", x) >= diagonal, x, false);
}

}  // namespace frit
