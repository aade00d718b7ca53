#include "runtime/inspection/cost_analysis.h"

#include <algorithm>
#include <map>

#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::runtime {

using fusion::Plan;

CostAnalysis analyze_cost(const Plan& plan, const Plan::Launch& launch,
                          std::span<const std::int64_t> registers, const DeviceProperties& device) {
  const ir::Kernel& kernel = plan.kernels[launch.kernel];
  const std::span<const Plan::Argument> arguments = plan.arguments_of(launch, plan.arguments);
  const auto points = [&](ir::AxisMask axes) {
    std::int64_t count = 1;
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      if (has_bit(axes, axis)) count *= registers[arguments[ir::Kernel::extent_argument(axis)].offset];
    }
    if (!kernel.ragged || !has_bit(axes, 0) || !has_bit(axes, kernel.outer_rank)) return count;
    const std::int64_t parts = registers[arguments[ir::Kernel::extent_argument(0)].offset];
    const std::int64_t part = registers[arguments[ir::Kernel::extent_argument(kernel.outer_rank)].offset];
    return count / (parts * part) *
           (((parts - 1) * part) + registers[arguments[kernel.ragged_argument()].offset]);
  };

  CostAnalysis cost;
  std::int64_t instructions = 0;
  std::map<int, std::int64_t> loaded;  // by block
  const std::vector<ir::AxisMask> varies = ir::varying_axes(kernel);
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const ir::Instruction& instruction = kernel.code[id];
    const ir::OpInfo& info = ir::info_of(instruction.op);
    const std::int64_t count =
        points(instruction.step == ir::Step::reduce ? low_bits(kernel.rank()) : varies[id]);
    if (instruction.step == ir::Step::store) cost.output_bytes += count * size_of(instruction.dtype);
    if (instruction.step == ir::Step::load) {
      loaded[arguments[kernel.base_argument(instruction.slot)].base - Plan::first_block_base] +=
          count * size_of(instruction.dtype);
    }
    if (instruction.op == OpCode::cast) continue;
    (info.is_transcendental() ? cost.transcendentals : cost.flops) += count;
    instructions += count * (info.is_transcendental() ? info.cost : 1);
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
