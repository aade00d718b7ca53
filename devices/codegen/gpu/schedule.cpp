#include "devices/codegen/gpu/schedule.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/locator.h"
#include "ir/stages.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace frit::codegen::gpu {

std::unique_ptr<Schedule> Schedule::of(const ir::Kernel& kernel, const Dialect& dialect) {
  if (kernel.form == ir::Form::rows) return schedule_rows(kernel, dialect);
  if (kernel.form == ir::Form::contraction) return schedule_contraction(kernel, dialect);
  return schedule_columns(kernel, dialect);
}

std::string Schedule::entry_name(int entry) const {
  constexpr std::array forms = {"map", "rows", "columns", "contraction"};
  return fmt::format("frit_{}_{}", forms[static_cast<std::size_t>(kernel_.form)], entry);
}

void Schedule::generate(Builder& builder) const {
  for (int entry = 0; entry < entry_count(); ++entry) {
    const Signature& signature = entries_[entry];
    const auto parameter_count = static_cast<int>(signature.parameters().size());
    const auto body = [&](std::span<const Value> parameters) {
      Locator locator(builder, signature, parameters);
      emit(locator, entry);
    };
    dialect_.define_kernel(builder, entry_name(entry), parameter_count, signature.tiling().max_threads, body);
  }
}

Geometry Schedule::prepare(std::span<const ir::Word> arguments, std::vector<ir::Word>& parameters) const {
  const Geometry geometry = shape_launch(arguments);
  entries_[geometry.entry].fill(arguments, geometry, parameters);
  return geometry;
}

Share pack_points(const ir::Kernel& kernel, int lane_axis, int points) {
  int largest = 0;
  for (const ir::Instruction& instruction : kernel.code) {
    if (has_adjacent_lanes(kernel, instruction, lane_axis)) {
      largest = std::max(largest, size_of(instruction.dtype));
    }
  }
  const int lanes = largest == 0 ? 1 : std::min(points, wide_bytes / largest);
  return {.packs = points / lanes, .lanes = lanes};
}

int affordable_points(const ir::Kernel& kernel, std::span<const ir::ValueId> values, int most) {
  constexpr int max_load_registers = 40;
  constexpr int max_cost = 1024;
  int load_registers = 0;
  for (const ir::ValueId id : values) {
    if (kernel.code[id].step == ir::Step::load) load_registers += registers_for(kernel.code[id].dtype);
  }
  const int cost = ir::cost_of(kernel, values);
  int points = most;
  while (points > 1 && (points * load_registers > max_load_registers || points * cost > max_cost)) {
    points /= 2;
  }
  return points;
}

Grid fold_into_grid(std::int64_t blocks, std::int64_t max_width, std::int64_t max_height) {
  const std::int64_t height = ceil_divide(blocks, max_width);
  if (height > max_height) fail<DeviceError>("a kernel of {} blocks is too large to launch", blocks);
  return {static_cast<std::uint32_t>(ceil_divide(blocks, height)), static_cast<std::uint32_t>(height)};
}

ir::Target target_for(int compute_units) {
  // Memory is kept busy by about four blocks of a row, or 512 threads of four columns, on each
  // multiprocessor.
  return {.max_fused_row = 1 << 16,
          .parallel_rows = std::int64_t{4} * compute_units,
          .parallel_columns = std::int64_t{2048} * compute_units,
          .min_row_part = 1 << 14,
          .min_column_part = 512,
          .row_classes = {128, 1024, 8192}};
}

}  // namespace frit::codegen::gpu
