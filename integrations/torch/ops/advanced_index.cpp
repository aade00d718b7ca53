#include "advanced_index.h"

#include "strides.h"
#include "support.h"

namespace torch_frit::ops {
namespace {

/// An entry for each axis of `x`, with every mask turned into coordinates.
Indices integer_indices(const Tensor& x, const Indices& indices) {
  Indices result;
  for (const Index& index : indices) {
    if (!index.defined() || (index.dtype() != DType::boolean && index.dtype() != DType::u8)) {
      result.push_back(index);
      continue;
    }
    const int axis = static_cast<int>(result.size());
    require(index.rank() > 0 && part_of(x.shape(), axis, axis + index.rank()) == index.shape(),
            "the mask does not match");
    for (Tensor& coordinates : nonzero_coordinates(index)) result.push_back({std::move(coordinates)});
  }
  require(std::ssize(result) <= x.rank(), "there are too many indices");
  result.resize(x.rank());
  return result;
}

}  // namespace

AdvancedIndex::AdvancedIndex(const Tensor& x, const Indices& indices) {
  const Indices entries = integer_indices(x, indices);
  Dims indexed;
  Dims whole;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!entries[axis].defined()) {
      whole.push_back(axis);
      continue;
    }
    indexed.push_back(axis);
    coordinates.push_back(entries[axis]);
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
  if (product_of(result_shape) == 0) return;
  for (const std::int64_t axis : indexed) {
    entries[axis].require_within(x.shape(), static_cast<int>(axis), {.counts_from_end = true});
  }
}

// As for a pointwise op on `x`, which stands still along the axes that the indices give, and on the indices.
Layout AdvancedIndex::result_layout() const {
  if (product_of(result_shape) == 0 || grouped.element_count() == 0) return Layout::contiguous(result_shape);
  const Dims& strides = grouped.layout().strides;
  const Dims after = part_of(strides, last + 1, grouped.rank());
  Values operands = {
      as_strided(grouped, result_shape,
                 joined(joined(part_of(strides, 0, first), Dims::filled(positions.rank(), 0)), after))};
  for (const Tensor& each : coordinates) {
    // It gets axes of one element for the others, with the strides that torch's `reshape` would give them.
    const Tensor index = expand(each, positions.shape());
    const Dims& own = index.layout().strides;
    const auto padded = [&](const Dims& list, std::int64_t outer, std::int64_t inner) {
      return joined(joined(Dims::filled(first, outer), list), Dims::filled(after.size(), inner));
    };
    operands.emplace_back(
        as_strided(index, padded(index.shape(), 1, 1),
                   own.empty() ? padded(own, 1, 1) : padded(own, own[0] * index.size(0), own.back())));
  }
  return expected_layout(Strides::like_operands, result_shape, operands);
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
