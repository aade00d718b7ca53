#include "ir/print.h"

#include <fmt/ranges.h>

#include "ir/op_table.h"
#include "ir/window.h"
#include "support/arithmetic.h"

namespace frit::ir {
namespace {

std::string operand_text(const Window& window, const OperandRecord& operand) {
  if (operand.is_scalar()) return element_text(window.scalars[operand.data], operand.dtype);
  const Layout layout = window.layout_of(operand);
  std::string text = fmt::format("t{}: {}", operand.slot, type_text(operand.dtype, layout.sizes));
  if (!layout.is_contiguous()) text += fmt::format(" strides {}", to_string(layout.strides));
  if (layout.offset != 0) text += fmt::format(" at {}", layout.offset);
  return text;
}

std::string access_text(const Kernel& kernel, int slot) {
  constexpr std::string_view symbols = "01*2-";
  std::string text = fmt::format("a{}[", slot);
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (axis == kernel.outer_rank) text += '|';
    text += symbols[static_cast<std::size_t>(kernel.accesses[slot].strides[axis])];
  }
  return text + ']';
}

std::string axes_text(AxisMask axes) {
  std::vector<int> list;
  for (int axis = 0; axis < max_axes; ++axis) {
    if (has_bit(axes, axis)) list.push_back(axis);
  }
  return fmt::format("[{}]", fmt::join(list, ","));
}

std::string step_text(const Kernel& kernel, const Instruction& instruction) {
  const std::string_view op = info_of(instruction.op).name;
  switch (instruction.step) {
    case Step::scalar: return fmt::format("scalar s{}", instruction.slot);
    case Step::position: return "position " + access_text(kernel, instruction.slot);
    case Step::load: return "load " + access_text(kernel, instruction.slot);
    case Step::check: return "check " + access_text(kernel, instruction.slot);
    case Step::compute: return std::string(op);
    case Step::reduce: return fmt::format("reduce.{}", op);
    case Step::weight: return "weight";
    case Step::dot: return "dot";
    case Step::sort: return "sort";
    case Step::running: return "running";
    case Step::previous: return "previous";
    case Step::scan: return fmt::format("scan.{}", op);
    case Step::store: break;
  }
  return (instruction.op == OpCode::cast ? "store " : fmt::format("store.{} ", op)) +
         access_text(kernel, instruction.slot);
}

std::string_view name_of(Precision precision) {
  constexpr std::array<std::string_view, 4> names = {"f32", "tf32", "f16", "bf16"};
  return names.at(static_cast<std::size_t>(precision));
}

std::string operands_text(const Instruction& instruction) {
  std::string text;
  for (int i = 0; i < std::ssize(instruction.inputs); ++i) {
    if (instruction.inputs[i] == no_value) continue;
    if (instruction.step == Step::load && i == 1) text += " if";
    if (instruction.reduces() && i == Instruction::decay) text += " decay";
    text += fmt::format(" %{}", instruction.inputs[i]);
  }
  if (instruction.reduces()) text += " over " + axes_text(instruction.folded);
  if (instruction.precision != Precision::exact)
    text += fmt::format(" as {}", name_of(instruction.precision));
  if (instruction.columns != 0)
    text += fmt::format(" to {}x{}", axes_text(instruction.rows), axes_text(instruction.columns));
  return text;
}

}  // namespace

std::string type_text(DType dtype, const Dims& shape) {
  return fmt::format("{}{}", name_of(dtype), to_string(shape));
}

std::string element_text(Word bits, DType dtype) {
  const Scalar value = decode(bits, dtype);
  if (dtype == DType::f64) return fmt::to_string(value.as<double>());
  if (is_float(dtype)) return fmt::to_string(value.as<float>());
  if (dtype == DType::boolean) return fmt::to_string(value.as<bool>());
  return is_signed_integer(dtype) ? fmt::to_string(value.as<std::int64_t>()) : fmt::to_string(value.bits());
}

std::string op_text(const Window& window, int op) {
  const OpRecord& record = window.ops[op];
  std::vector<std::string> arguments;
  for (const OperandRecord& input : record.inputs()) arguments.push_back(operand_text(window, input));
  Dims axes;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (has_bit(record.axes, axis)) axes.push_back(axis);
  }
  if (!axes.empty()) arguments.push_back("axes " + to_string(axes));
  if (record.precision != Precision::exact)
    arguments.push_back(fmt::format("as {}", name_of(record.precision)));
  return fmt::format("{} = {}({})", operand_text(window, record.result), record.info().name,
                     fmt::join(arguments, ", "));
}

std::string_view name_of(Form form) {
  constexpr std::array<std::string_view, 6> names = {"map",         "rows",  "columns",
                                                     "contraction", "chain", "sort"};
  return names.at(static_cast<std::size_t>(form));
}

std::string to_string(const Kernel& kernel) {
  std::string text =
      fmt::format("{}: {} outer, {} inner, {} accesses, {} scalars", name_of(kernel.form), kernel.outer_rank,
                  kernel.inner_rank, kernel.accesses.size(), kernel.scalar_count);
  if (kernel.loop.end != no_value) text += fmt::format(", until %{}", kernel.loop.end);
  if (kernel.loop.visible != no_value) text += fmt::format(", tiles with %{}", kernel.loop.visible);
  if (kernel.loop.order != no_value)
    text += fmt::format(", points %{} in runs of %{}", kernel.loop.order, kernel.loop.sorted_index);
  if (kernel.loop.has_segments())
    text += fmt::format(", from %{} to %{}", kernel.loop.segment_begin, kernel.loop.segment_end);
  if (kernel.merges) text += ", merging";
  if (kernel.width_bound != 0) text += fmt::format(", width <= {}", kernel.width_bound);
  if (kernel.tile.rows != 0) text += fmt::format(", tiles of {} x {}", kernel.tile.rows, kernel.tile.columns);
  if (kernel.max_parts != 0) text += fmt::format(", parts <= {}", kernel.max_parts);
  if (kernel.is_for_library) text += ", for the library";
  if (kernel.takes_packed) text += ", may be packed";
  if (kernel.taps.count != 0) text += fmt::format(", {} taps by {}", kernel.taps.count, kernel.taps.step);
  if (kernel.uses_winograd) text += ", by Winograd's method";
  if (kernel.row_bound != 0) text += fmt::format(", row <= {}", kernel.row_bound);
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const Instruction& instruction = kernel.code[id];
    text += fmt::format("\n  %{}: {} = {}", id, name_of(instruction.dtype), step_text(kernel, instruction));
    text += operands_text(instruction);
  }
  return text + '\n';
}

}  // namespace frit::ir
