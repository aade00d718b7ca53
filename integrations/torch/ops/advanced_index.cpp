#include "advanced_index.h"

#include <algorithm>
#include <numeric>

#include "strides.h"
#include "support.h"

namespace torch_frit::ops {
namespace {

/// An entry for each axis of `x`, with every mask turned into coordinates.
Indices integer_indices(const Tensor& x, const Indices& indices) {
  Indices result;
  result.reserve(x.rank());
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
  coordinates_.reserve(entries.size());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!entries[axis].defined()) {
      whole.push_back(axis);
      continue;
    }
    indexed.push_back(axis);
    coordinates_.push_back(entries[axis]);
    require(entries[axis].dtype() == DType::i64 || entries[axis].dtype() == DType::i32,
            "indices must be int64 or int32");
    index_shape_ = broadcast_shape(index_shape_, entries[axis].shape());
  }
  require(!indexed.empty(), "there is no index");

  // Indices that are apart put their axes first.
  const bool are_adjacent = indexed.back() - indexed[0] == indexed.size() - 1;
  grouped_ = are_adjacent ? x : permute(x, joined(indexed, whole));
  first_ = are_adjacent ? static_cast<int>(indexed[0]) : 0;
  last_ = first_ + indexed.size() - 1;
  result_shape = joined(joined(part_of(grouped_.shape(), 0, first_), index_shape_),
                        part_of(grouped_.shape(), last_ + 1, x.rank()));
  if (product_of(result_shape) == 0) return;
  for (const std::int64_t axis : indexed) {
    entries[axis].require_within(x.shape(), static_cast<int>(axis), {.counts_from_end = true});
  }
}

AdvancedIndex::Line AdvancedIndex::line(std::uint32_t merged) const {
  const Dims& strides = grouped_.layout().strides;
  const auto is_indexed = [&](int axis) { return axis >= first_ && axis <= last_; };
  const auto is_on_line = [&](int axis) { return is_indexed(axis) || ((merged >> axis) & 1) != 0; };
  Layout layout;
  std::int64_t step = 0;
  std::int64_t span = 0;
  int line_axis = 0;
  for (int axis = 0; axis < grouped_.rank(); ++axis) {
    if (axis == first_) line_axis = layout.rank();
    if (!is_on_line(axis)) {
      layout.sizes.push_back(grouped_.size(axis));
      layout.strides.push_back(strides[axis]);
    } else if (grouped_.size(axis) > 1) {
      step = std::gcd(step, strides[axis]);
      span += (grouped_.size(axis) - 1) * strides[axis];
    }
  }
  step = std::max<std::int64_t>(step, 1);
  layout.sizes.insert(line_axis, (span / step) + 1);
  layout.strides.insert(line_axis, step);

  Tensor positions;
  for (int axis = first_; axis <= last_; ++axis) {
    Tensor offsets = index_offset(coordinates_[axis - first_], grouped_.size(axis), strides[axis] / step);
    positions = axis == first_ ? std::move(offsets) : positions + offsets;
  }
  if (merged != 0) {
    const int rank = result_shape.size();
    positions = reshape(positions, joined(joined(Dims::filled(first_, 1), index_shape_),
                                          Dims::filled(grouped_.rank() - last_ - 1, 1)));
    for (int axis = 0; axis < grouped_.rank(); ++axis) {
      if (is_indexed(axis) || !is_on_line(axis)) continue;
      const Tensor numbers = arange(grouped_.size(axis), DType::i64, grouped_.device());
      const int place = axis < first_ ? axis : axis + rank - grouped_.rank();
      positions = positions + along(numbers * (strides[axis] / step), place, rank);
    }
  }
  return {as_strided(grouped_, layout.sizes, layout.strides), std::move(positions)};
}

Tensor AdvancedIndex::picked() const {
  if (product_of(result_shape) == 0) return empty(result_shape, grouped_.dtype(), grouped_.device());
  if (first_ == last_) return index_select(grouped_, first_, wrapped(coordinates_[0], grouped_.size(first_)));
  const auto [view, positions] = line(0);
  return index_select(view, first_, positions);
}

// A destination must not overlap itself, so the line also takes the axes that lie between two indexed ones.
AdvancedIndex::Write AdvancedIndex::for_scatter(const Tensor& values) const {
  const Dims& strides = grouped_.layout().strides;
  const auto [least, greatest] = std::ranges::minmax(part_of(strides, first_, last_ + 1));
  std::uint32_t merged = 0;
  Dims before;  // The result's axes, by where they go.
  Dims on_line;
  Dims after;
  for (int axis = 0; axis < result_shape.size(); ++axis) {
    const int own = axis < first_ ? axis : axis + grouped_.rank() - result_shape.size();
    const bool is_indexed = axis >= first_ && own <= last_;
    const bool lies_between = !is_indexed && strides[own] > least && strides[own] < greatest;
    if (lies_between) merged |= 1U << own;
    (is_indexed || lies_between ? on_line : axis < first_ ? before : after).push_back(axis);
  }
  const auto [view, positions] =
      first_ == last_ ? Line{grouped_, wrapped(coordinates_[0], grouped_.size(first_))} : line(merged);
  return {view, before.size(), reshape(positions, resized(Dims::filled(view.rank(), 1), before.size(), -1)),
          reshape(permute(values, joined(joined(before, on_line), after)),
                  resized(view.shape(), before.size(), positions.element_count()))};
}

// As for a pointwise op on `x`, which stands still along the axes that the indices give, and on the indices.
Layout AdvancedIndex::result_layout() const {
  if (product_of(result_shape) == 0 || grouped_.element_count() == 0) return Layout::contiguous(result_shape);
  const Dims& strides = grouped_.layout().strides;
  const Dims after = part_of(strides, last_ + 1, grouped_.rank());
  Values operands = {
      as_strided(grouped_, result_shape,
                 joined(joined(part_of(strides, 0, first_), Dims::filled(index_shape_.size(), 0)), after))};
  for (const Tensor& each : coordinates_) {
    // It gets axes of one element for the others, with the strides that torch's `reshape` would give them.
    const Tensor index = expand(each, index_shape_);
    const Dims& own = index.layout().strides;
    const auto padded = [&](const Dims& list, std::int64_t outer, std::int64_t inner) {
      return joined(joined(Dims::filled(first_, outer), list), Dims::filled(after.size(), inner));
    };
    operands.emplace_back(
        as_strided(index, padded(index.shape(), 1, 1),
                   own.empty() ? padded(own, 1, 1) : padded(own, own[0] * index.size(0), own.back())));
  }
  return expected_layout(Strides::like_operands, result_shape, operands);
}

Tensors nonzero_coordinates(const Tensor& x) {
  Tensors coordinates(x.rank());
  Tensor rest = flat_nonzero(x);
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    coordinates[axis] = fmod(rest, x.size(axis));
    rest = trunc_divide(rest, x.size(axis));
  }
  if (x.rank() > 0) coordinates[0] = rest;
  return coordinates;
}

}  // namespace torch_frit::ops
