#include "runtime/inspection/cost_analysis.h"

#include <algorithm>
#include <map>

#include "ir/slices.h"
#include "support/arithmetic.h"

namespace frit::runtime {
namespace {

using fusion::Plan;

/// One part of a launch.
struct Part {
  const ir::Kernel& kernel;
  std::span<const Plan::Argument> arguments;
  std::span<const std::int64_t> registers;

  std::int64_t value(int argument) const { return registers[arguments[argument].offset]; }

  std::int64_t points(ir::AxisMask axes) const {
    const auto extent = [&](int axis) { return value(ir::Kernel::extent_argument(axis)); };
    std::int64_t count = 1;
    for (int axis = 0; axis < kernel.rank(); ++axis) count *= has_bit(axes, axis) ? extent(axis) : 1;
    if (!has_bit(axes, 0) || !has_bit(axes, kernel.outer_rank)) return count;
    if (kernel.loop.has_segments()) return count / extent(0);
    if (kernel.loop.end == ir::no_value) return count;
    // The chunks of the loop together end where the first would.
    return count / (extent(0) * extent(kernel.outer_rank)) *
           value(kernel.base_argument(kernel.code[kernel.loop.end].slot));
  }

  /// Of a store's points. A sort may keep only the first few.
  std::int64_t stored(std::int64_t count) const {
    if (kernel.form != ir::Form::sort) return count;
    const std::int64_t length = points(kernel.inner_axes());
    const std::int64_t group = value(kernel.group_argument());
    const std::int64_t kept = value(kernel.kept_argument());
    return count / length * ((length / group * kept) + std::min(length % group, kept));
  }

  int block_of(const ir::Instruction& access) const {
    return arguments[kernel.base_argument(access.slot)].base - Plan::first_block_base;
  }
};

}  // namespace

CostAnalysis analyze_cost(const Plan& plan, const Plan::Launch& launch,
                          std::span<const std::int64_t> registers, const DeviceProperties& device) {
  const ir::Kernel& kernel = plan.kernels[launch.kernel];
  const std::vector<ir::AxisMask> varies = ir::varying_axes(kernel);
  CostAnalysis cost;
  std::int64_t instructions = 0;
  std::map<int, std::int64_t> loaded;  // by block
  for (auto rest = plan.arguments_of(launch, plan.arguments); !rest.empty();
       rest = rest.subspan(kernel.argument_count())) {
    const Part part = {kernel, rest, registers};
    for (ir::ValueId id = 0; id < kernel.value_count(); ++id) {
      const ir::Instruction& instruction = kernel.code[id];
      const ir::OpInfo& info = ir::info_of(instruction.op);
      const std::int64_t count =
          part.points(varies[id] | instruction.folded) * (instruction.step == ir::Step::dot ? 2 : 1);
      if (instruction.step == ir::Step::store)
        cost.output_bytes += part.stored(count) * size_of(instruction.dtype);
      if (instruction.step == ir::Step::load)
        loaded[part.block_of(instruction)] += count * size_of(instruction.dtype);
      if (instruction.op == OpCode::cast) continue;
      (info.is_transcendental() ? cost.transcendentals : cost.flops) += count;
      instructions += count * (info.is_transcendental() ? info.cost : 1);
    }
  }

  cost.bytes_accessed = cost.output_bytes;
  for (const auto& [block, bytes] : loaded) {
    cost.bytes_accessed +=
        cost.operand_bytes.emplace_back(std::min(bytes, registers[plan.blocks[block].bytes]));
  }
  cost.optimal_seconds = std::max(static_cast<double>(instructions) / device.peak_flops,
                                  static_cast<double>(cost.bytes_accessed) / device.peak_bytes_per_second);
  return cost;
}

}  // namespace frit::runtime
