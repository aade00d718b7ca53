#include "streams/head_start.h"

#include <algorithm>

#include <frit/tensor.h>

#include "support/arithmetic.h"

namespace frit::streams {
namespace {

/// Fewer would start the device sooner, but each window costs the host some microseconds.
constexpr int min_weights = 4;
constexpr int min_ops = 48;

}  // namespace

bool HeadStart::cuts_before_weight(const ir::Window& window) {
  if (++weights_ <= min_weights || window.op_count() < min_ops) return false;
  // Attention with one head looks as if its values were weights, and padding belongs with its convolution.
  const auto recent = std::span(window.ops).last(ir::Window::ops_to_shrink / 2);
  return std::ranges::count(recent, OpCode::exp, &ir::OpRecord::code) == 0 &&
         window.overwrites_storage(window.ops.back());
}

bool is_weight(const OperationIr& product, int input) {
  if (!product.inputs[0].is_tensor() || !product.inputs[1].is_tensor()) return false;
  const Layout& own = product.inputs[input].tensor().layout();
  const Layout& other = product.inputs[1 - input].tensor().layout();
  const int rank = std::max(own.rank(), other.rank());
  const auto varies = [&](const Layout& layout, int axis) {
    axis += layout.rank() - rank;
    return axis >= 0 && layout.sizes[axis] > 1 && layout.strides[axis] != 0;
  };
  for (int axis = 0; axis < rank; ++axis) {
    if (!has_bit(product.axes, axis) && varies(own, axis) && varies(other, axis)) return false;
  }
  return true;
}

}  // namespace frit::streams
