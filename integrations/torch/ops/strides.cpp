#include "strides.h"

#include <algorithm>
#include <span>

namespace torch_frit::ops {
namespace {

/// `order` lists the axes from the innermost outwards.
Layout dense_in(const Dims& order, const Dims& shape) {
  Layout layout{shape, shape};
  std::int64_t stride = 1;
  for (const std::int64_t axis : order) {
    layout.strides[static_cast<int>(axis)] = stride;
    stride *= std::max<std::int64_t>(shape[static_cast<int>(axis)], 1);
  }
  return layout;
}

/// Positive if axis `a` of the result lies outside axis `b`, negative if inside, and 0 if no operand says.
/// The first operand that moves along both decides.
int compare_axes(int a, int b, const Dims& shape, std::span<const Value> operands) {
  for (const Value& operand : operands) {
    const auto* tensor = std::get_if<Tensor>(&operand);
    if (tensor == nullptr) continue;
    const auto stride_along = [&](int axis) {
      const int own = axis + tensor->rank() - shape.size();
      return own < 0 || (tensor->shape()[own] == 1 && shape[axis] != 1) ? 0 : tensor->layout().strides[own];
    };
    if (stride_along(a) == 0 || stride_along(b) == 0) continue;
    if (stride_along(a) != stride_along(b)) return stride_along(a) > stride_along(b) ? 1 : -1;
    if (shape[a] > shape[b]) return 1;
  }
  return 0;
}

Layout following(std::span<const Value> operands, const Dims& shape) {
  const auto is_row_major = [](const Value& operand) {
    const auto* tensor = std::get_if<Tensor>(&operand);
    return tensor == nullptr || tensor->layout().is_contiguous();
  };
  if (std::ranges::all_of(operands, is_row_major)) return Layout::contiguous(shape);

  Dims order;
  for (int axis = shape.size() - 1; axis >= 0; --axis) order.push_back(axis);
  // An insertion sort, which steps over the pairs that have no order.
  for (int next = 1; next < order.size(); ++next) {
    for (int moving = next, other = next - 1; other >= 0; --other) {
      const int verdict =
          compare_axes(static_cast<int>(order[other]), static_cast<int>(order[moving]), shape, operands);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return dense_in(order, shape);
}

Dims channels_last_order(int rank) {
  Dims order = {1};
  for (int axis = rank - 1; axis > 1; --axis) order.push_back(axis);
  order.push_back(0);
  return order;
}

bool asks_for_channels_last(const Value& argument) {
  if (const auto* list = std::get_if<Tensors>(&argument))
    return std::ranges::all_of(*list, has_channels_last);
  const auto* tensor = std::get_if<Tensor>(&argument);
  return tensor != nullptr && has_channels_last(*tensor);
}

}  // namespace

/// Axes of one element count too: they are all that tells the two layouts of `[n, c, 1, 1]` apart.
bool has_channels_last(const Tensor& image) {
  if (image.rank() < 4 || image.rank() > 5 || image.element_count() == 0) return false;
  const Dims& strides = image.layout().strides;
  std::int64_t least = 1;
  for (const std::int64_t axis : channels_last_order(image.rank())) {
    const std::int64_t stride = strides[static_cast<int>(axis)];
    if (stride < least || (axis == 0 && least == strides[1])) return false;
    least = stride * image.size(static_cast<int>(axis));
  }
  return true;
}

bool have_same_steps(const Layout& a, const Layout& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.sizes[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

Layout expected_layout(Strides rule, const Dims& shape, const Values& arguments) {
  if (rule == Strides::like_operands) return following(arguments, shape);
  const auto* first = arguments.empty() ? nullptr : std::get_if<Tensor>(arguments.data());
  if (first != nullptr && first->rank() == shape.size() &&
      (rule == Strides::like_first || (rule == Strides::like_query && first->layout().strides.back() == 1))) {
    // As from `empty_like`, which keeps even the strides that do not matter.
    const Layout dense = following(std::span(arguments).first(1), shape);
    return first->shape() == shape && first->element_count() > 0 && have_same_steps(first->layout(), dense)
               ? Layout{shape, first->layout().strides}
               : dense;
  }
  if (rule == Strides::channels_last_if_given && shape.size() >= 4 &&
      std::ranges::any_of(arguments, asks_for_channels_last)) {
    return dense_in(channels_last_order(shape.size()), shape);
  }
  return Layout::contiguous(shape);
}

}  // namespace torch_frit::ops
