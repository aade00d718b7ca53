#include "devices/driver_api/matmul_shape.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace frit::devices::driver_api {
namespace {

constexpr int left = 0;
constexpr int right = 1;
constexpr int result = 2;
constexpr std::int64_t largest_size = std::numeric_limits<std::int32_t>::max();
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

/// What lies between a kernel's product and its store. Each is null if there is none.
struct Epilogue {
  explicit Epilogue(const ir::Kernel& kernel) {
    const auto input = [&](const ir::Instruction* step, int which) {
      return &kernel.code[step->inputs[which]];
    };
    const auto is = [](const ir::Instruction* step, OpCode op) {
      return step->step == ir::Step::compute && step->op == op;
    };
    const ir::Instruction* value = input(&kernel.code.back(), 0);
    if (is(value, OpCode::maximum)) floor = input(std::exchange(value, input(value, 0)), 1);
    if (is(value, OpCode::cast)) value = input(value, 0);
    if (is(value, OpCode::add)) bias = input(std::exchange(value, input(value, 0)), 1);
    if (bias != nullptr && is(bias, OpCode::cast)) bias = input(bias, 0);
    if (value->step == ir::Step::dot) dot = value;
  }

  const ir::Instruction* dot = nullptr;
  const ir::Instruction* bias = nullptr;
  const ir::Instruction* floor = nullptr;
};

int alignment_of(ir::Word bits) { return 1 << std::countr_zero(bits | useful_alignment); }

}  // namespace

std::optional<MatmulCall> matmul_call(const ir::Kernel& kernel, std::span<const ir::Word> arguments) {
  const auto [dot, bias, floor] = Epilogue(kernel);
  if (dot == nullptr || kernel.outer_rank > 3) return std::nullopt;
  std::array operands = {kernel.code[dot->inputs[left]], kernel.code[dot->inputs[right]], kernel.code.back()};
  // A result that is stored by rows is the transpose of one that is not, with the factors exchanged.
  int down = kernel.outer_rank - 2;
  int across = kernel.outer_rank - 1;
  if (kernel.accesses[operands[result].slot].strides[across] == ir::Stride::unit) {
    std::swap(operands[left], operands[right]);
    std::swap(down, across);
  }
  const auto axis_at = [&](int number) {
    Axis axis = {static_cast<std::int64_t>(arguments[ir::Kernel::extent_argument(number)])};
    std::ranges::transform(operands, axis.strides.begin(), [&](const ir::Instruction& operand) {
      const ir::Stride stride = kernel.accesses[operand.slot].strides[number];
      if (stride != ir::Stride::any) return std::int64_t{stride == ir::Stride::unit ? 1 : 0};
      return static_cast<std::int64_t>(arguments[kernel.stride_argument(operand.slot, number)]);
    });
    return axis;
  };
  const Axis batch = kernel.outer_rank == 3 ? axis_at(0) : Axis();
  const Axis rows = axis_at(down);
  const Axis columns = axis_at(across);
  const Axis depth = axis_at(kernel.outer_rank);
  MatmulCall call = {.shape = {.rows = rows.extent,
                               .columns = columns.extent,
                               .depth = depth.extent,
                               .batches = batch.extent,
                               .allows_tf32 = dot->precision == Precision::tf32,
                               .has_bias = bias != nullptr,
                               .has_relu = floor != nullptr}};
  if (floor != nullptr && arguments[kernel.scalar_argument(floor->slot)] != 0) return std::nullopt;
  if (bias != nullptr) {
    ir::Access down_the_rows;
    down_the_rows.strides[down] = ir::Stride::unit;
    if (kernel.accesses[bias->slot] != down_the_rows || bias->dtype != operands[result].dtype)
      return std::nullopt;
    call.bias = arguments[kernel.base_argument(bias->slot)];
  }
  for (const int operand : {left, right, result}) {
    MatmulShape::Matrix& matrix = call.shape.matrices[operand];
    matrix.dtype = operands[operand].dtype;
    matrix.batch_stride = batch.strides[operand];
    const bool fits =
        lay_out(matrix, operand, operand == right ? depth : rows, operand == left ? depth : columns);
    if (!fits || matrix.batch_stride < 0) return std::nullopt;
    call.addresses[operand] = arguments[kernel.base_argument(operands[operand].slot)];
    matrix.alignment = alignment_of(call.addresses[operand] | (matrix.batch_stride * size_of(matrix.dtype)) |
                                    (operand == result ? call.bias : 0));
  }
  return call;
}

}  // namespace frit::devices::driver_api
