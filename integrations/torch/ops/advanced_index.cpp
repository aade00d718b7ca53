#include "advanced_index.h"

#include "support.h"

namespace torch_frit::ops {
namespace {

/// An entry for each axis of `x`, with every mask turned into coordinates.
Tensors integer_indices(const Tensor& x, const Tensors& indices) {
  Tensors result;
  for (const Tensor& index : indices) {
    if (!index.defined() || (index.dtype() != DType::boolean && index.dtype() != DType::u8)) {
      result.push_back(index);
      continue;
    }
    const int axis = static_cast<int>(result.size());
    require(index.rank() > 0 && part_of(x.shape(), axis, axis + index.rank()) == index.shape(),
            "the mask does not match");
    for (Tensor& coordinates : nonzero_coordinates(index)) result.push_back(std::move(coordinates));
  }
  require(std::ssize(result) <= x.rank(), "there are too many indices");
  result.resize(x.rank());
  return result;
}

}  // namespace

AdvancedIndex::AdvancedIndex(const Tensor& x, const Tensors& indices) {
  const Tensors entries = integer_indices(x, indices);
  Dims indexed;
  Dims whole;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!entries[axis].defined()) {
      whole.push_back(axis);
      continue;
    }
    indexed.push_back(axis);
    const std::int64_t size = x.size(axis);
    const Tensor index = wrapped(entries[axis], size);
    // A position that is out of range stays so, as each later axis scales it.
    positions =
        positions.defined() ? where((index >= 0) & (index < size), (positions * size) + index, -1) : index;
  }
  require(!indexed.empty(), "there is no index");

  // Indices that are apart put their axes first.
  const bool are_adjacent = indexed.back() - indexed[0] == indexed.size() - 1;
  grouped = are_adjacent ? x : permute(x, joined(indexed, whole));
  first = are_adjacent ? static_cast<int>(indexed[0]) : 0;
  last = first + indexed.size() - 1;
  result_shape = joined(joined(part_of(grouped.shape(), 0, first), positions.shape()),
                        part_of(grouped.shape(), last + 1, x.rank()));
}

Tensors nonzero_coordinates(const Tensor& x) {
  Tensors coordinates(x.rank());
  Tensor rest = true_positions(x);
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    coordinates[axis] = fmod(rest, x.size(axis));
    rest = trunc_divide(rest, x.size(axis));
  }
  if (x.rank() > 0) coordinates[0] = rest;
  return coordinates;
}

}  // namespace torch_frit::ops
