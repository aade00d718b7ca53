#include "devices/codegen/gpu/schedule.h"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/locator.h"
#include "ir/print.h"
#include "ir/slices.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace frit::codegen::gpu {

std::unique_ptr<Schedule> Schedule::of(const ir::Kernel& kernel, const Dialect& dialect) {
  const bool scans = std::ranges::count(kernel.code, ir::Step::scan, &ir::Instruction::step) > 0;
  if (kernel.form == ir::Form::rows) return (scans ? schedule_scan : schedule_rows)(kernel, dialect);
  if (kernel.form == ir::Form::sort) return schedule_sort(kernel, dialect);
  if (kernel.loop.order != ir::no_value) return schedule_scatter(kernel, dialect);
  if (kernel.form == ir::Form::contraction) return schedule_contraction(kernel, dialect);
  if (kernel.form == ir::Form::chain) return schedule_chain(kernel, dialect);
  return (kernel.tile.rows != 0 ? schedule_turning_map : schedule_columns)(kernel, dialect);
}

std::string Schedule::entry_name(int entry) const {
  return fmt::format("frit_{}_{}", ir::name_of(kernel_.form), entry);
}

int Schedule::word_count(int entry) const {
  const auto of_one_part = static_cast<int>(entries_[entry].parameters().size());
  return kernel_.max_parts == 0 ? of_one_part : kernel_.max_parts * (1 + of_one_part);
}

/// A block finds its part by bisection.
Locator Schedule::locate_part(Builder& builder, int entry, Pointer words) const {
  const Signature& signature = entries_[entry];
  const Value block = dialect_.block_index(builder);
  if (kernel_.max_parts == 0) return {builder, signature, words, block};
  const auto first_block = [&](Value part) { return convert((words + part).load(), DType::i64); };
  Value part = builder.index(0);
  for (int step = kernel_.max_parts / 2; step > 0; step /= 2) {
    part = select(first_block(part + step) <= block, part + step, part);
  }
  const Pointer own = words + ((part * std::ssize(signature.parameters())) + kernel_.max_parts);
  return {builder, signature, own, block - first_block(part)};
}

void Schedule::generate(Builder& builder) const {
  for (int entry = 0; entry < entry_count(); ++entry) {
    dialect_.define_kernel(builder, entry_name(entry), word_count(entry), tiling(entry).max_threads,
                           [&](Pointer words) {
                             Locator locator = locate_part(builder, entry, words);
                             emit(locator, entry);
                           });
  }
}

Geometry Schedule::prepare(std::span<const ir::Word> arguments, std::vector<ir::Word>& parameters) const {
  parameters.assign(kernel_.max_parts, std::numeric_limits<std::int64_t>::max());
  const std::size_t length = kernel_.argument_count();
  Geometry whole = {.blocks = 0};
  for (std::size_t part = 0; part * length < arguments.size(); ++part) {
    const std::span<const ir::Word> own = arguments.subspan(part * length, length);
    if (kernel_.max_parts != 0) parameters[part] = whole.blocks;
    const Geometry geometry = shape_launch(own);
    entries_[geometry.entry].fill(own, geometry, parameters);
    whole = {geometry.entry, whole.blocks + geometry.blocks, geometry.threads};
  }
  parameters.resize(word_count(whole.entry));
  return whole;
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

ir::Target target_for(const Dialect& dialect, int compute_units) {
  std::vector<ir::Tile> product_tiles = {{128, 128}, {64, 64}, {16, 64}, {16, 16}};
  // A thread of a narrower warp has too few registers for its part of the largest.
  if (dialect.warp_width() < 32) product_tiles.erase(product_tiles.begin());
  // Memory is kept busy by about four blocks of a row, or 512 threads of four columns, on each
  // multiprocessor.
  return {.matrix_units = dialect.set.matrix_units,
          .has_tensor_cores = dialect.tensor_cores != nullptr,
          .product_tiles = std::move(product_tiles),
          .parallel_tiles = compute_units,
          .turned_tile = 32,
          .max_fused_row = 1 << 16,
          .min_fused_rows = compute_units,
          .parallel_rows = std::int64_t{4} * compute_units,
          .parallel_columns = std::int64_t{2048} * compute_units,
          .parallel_flat_chains = std::int64_t{64} * compute_units,
          .min_row_chunk = 3 << 10,
          .min_column_chunk = 256,
          .min_chain_chunk = 256,
          .chunk_multiple = wide_bytes,
          .shares_sequences = true,
          .sort_tile = sort_tile,
          .row_classes = {128, 1024, 8192},
          .width_classes = {64, 128, 256},
          .max_flat_rows = 8,
          .folds_both_ways = false,
          .max_part_points = 1 << 20,
          // What the host works out for each part takes as much room again, at most.
          .max_launch_arguments = dialect.max_parameter_bytes / static_cast<int>(2 * sizeof(ir::Word)),
          .min_interleaved_channels = 8};
}

}  // namespace frit::codegen::gpu
