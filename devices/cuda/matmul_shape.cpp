#include "devices/cuda/matmul_shape.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "ir/slices.h"

namespace frit::devices::cuda {
namespace {

constexpr int left = 0;
constexpr int right = 1;
constexpr int result = 2;
constexpr std::int64_t largest_size = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t most_repeats = 64;
constexpr ir::Word useful_alignment = 16;

/// One axis of a launch, with its stride in the left factor, the right factor and the result.
struct Axis {
  std::int64_t extent = 1;
  std::array<std::int64_t, 3> strides{};
};

/// Lays out an operand whose columns run along `down`; false if neither of its axes is dense.
bool lay_out(MatmulShape::Matrix& matrix, int operand, const Axis& down, const Axis& across) {
  const auto try_order = [&](const Axis& dense, const Axis& other) {
    matrix.leading_stride = other.extent == 1 ? dense.extent : other.strides[operand];
    return (dense.extent == 1 || dense.strides[operand] == 1) && matrix.leading_stride >= dense.extent &&
           std::max(matrix.leading_stride, other.extent) <= largest_size;
  };
  matrix.transposed = !try_order(down, across);
  return !matrix.transposed || (operand != result && try_order(across, down));
}

/// Merges the axes that are evenly strided in all three operands, and puts the longest first.
std::vector<Axis> merge_batches(std::span<const Axis> axes) {
  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    const auto spans_axis = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * axis.extent;
    };
    if (!merged.empty() && std::ranges::equal(merged.back().strides, axis.strides, spans_axis)) {
      merged.back() = {merged.back().extent * axis.extent, axis.strides};
    } else if (axis.extent > 1) {
      merged.push_back(axis);
    }
  }
  std::ranges::sort(merged, std::greater(), &Axis::extent);
  return merged;
}

}  // namespace

std::optional<MatmulCalls> matmul_calls(const ir::Kernel& kernel, std::span<const ir::Word> arguments) {
  const ir::Instruction& dot = kernel.code[ir::first_reduction(kernel)];
  std::array operands = {kernel.code[dot.inputs[left]], kernel.code[dot.inputs[right]], kernel.code.back()};
  // A result that is stored by rows is the transpose of one that is not, with the factors exchanged.
  int down = kernel.outer_rank - 2;
  int across = kernel.outer_rank - 1;
  if (kernel.accesses[operands[result].slot].strides[across] == ir::Stride::unit) {
    std::swap(operands[left], operands[right]);
    std::swap(down, across);
  }
  std::vector<Axis> axes(kernel.rank());
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    axes[axis].extent = static_cast<std::int64_t>(arguments[ir::Kernel::extent_argument(axis)]);
    std::ranges::transform(operands, axes[axis].strides.begin(), [&](const ir::Instruction& operand) {
      const ir::Stride stride = kernel.accesses[operand.slot].strides[axis];
      if (stride != ir::Stride::any) return std::int64_t{stride == ir::Stride::unit ? 1 : 0};
      return static_cast<std::int64_t>(arguments[kernel.stride_argument(operand.slot, axis)]);
    });
  }
  std::vector<Axis> batch = merge_batches(std::span(axes).first(kernel.outer_rank - 2));
  if (batch.size() > 2) return std::nullopt;
  batch.resize(2);
  if (batch[0].extent > largest_size || batch[1].extent > most_repeats) return std::nullopt;

  const Axis& depth = axes.back();
  MatmulCalls calls = {.shape = {axes[down].extent, axes[across].extent, depth.extent, batch[0].extent},
                       .repeats = batch[1].extent};
  for (const int operand : {left, right, result}) {
    MatmulShape::Matrix& matrix = calls.shape.matrices[operand];
    matrix.dtype = operands[operand].dtype;
    matrix.batch_stride = batch[0].strides[operand];
    const bool fits = lay_out(matrix, operand, operand == right ? depth : axes[down],
                              operand == left ? depth : axes[across]);
    if (!fits || matrix.batch_stride < 0) return std::nullopt;
    calls.addresses[operand] = arguments[kernel.base_argument(operands[operand].slot)];
    calls.repeat_bytes[operand] = batch[1].strides[operand] * size_of(matrix.dtype);
    const auto strides =
        static_cast<ir::Word>(calls.repeat_bytes[operand] | (matrix.batch_stride * size_of(matrix.dtype)));
    matrix.alignment = 1 << std::countr_zero(calls.addresses[operand] | strides | useful_alignment);
  }
  return calls;
}

}  // namespace frit::devices::cuda
