#include "runtime/inspection/description.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "ir/print.h"
#include "runtime/inspection/cost_analysis.h"

namespace frit::runtime {
namespace {

std::string label_of(const std::vector<int>& ops, const ir::Window& window, const streams::Batch& batch) {
  std::vector<std::string_view> paths;
  for (const int op : ops) {
    const Range* range = batch.range_of(window.number_of(op));
    if (range != nullptr && std::ranges::count(paths, range->path) == 0) paths.emplace_back(range->path);
  }
  return fmt::format("{}", fmt::join(paths, ", "));
}

void add_cost(CostAnalysis& total, const CostAnalysis& part) {
  total.flops += part.flops;
  total.transcendentals += part.transcendentals;
  total.bytes_accessed += part.bytes_accessed;
  total.operand_bytes.insert(total.operand_bytes.end(), part.operand_bytes.begin(), part.operand_bytes.end());
  total.output_bytes += part.output_bytes;
  total.optimal_seconds += part.optimal_seconds;
}

}  // namespace

PlanExplanation describe(const fusion::Plan& plan, std::span<const std::int64_t> registers,
                         const ir::Window& window, const streams::Batch& batch,
                         const DeviceProperties& device) {
  PlanExplanation explanation;
  for (int op = 0; op < window.op_count(); ++op) {
    explanation.ops.push_back(ir::op_text(window, op));
    explanation.ranges.push_back(names_of(batch.range_of(window.number_of(op))));
  }
  for (const fusion::Plan::Launch& launch : plan.launches) {
    const ir::Kernel& kernel = plan.kernels[launch.kernel];
    std::vector<std::int64_t> extents;
    for (const auto& argument : plan.arguments_of(launch, plan.arguments).first(kernel.rank())) {
      extents.push_back(registers[argument.offset]);
    }
    explanation.kernels.push_back({.form = std::string(name_of(kernel.form)),
                                   .parallel_extents = {extents.begin(), extents.begin() + kernel.outer_rank},
                                   .inner_extents = {extents.begin() + kernel.outer_rank, extents.end()},
                                   .ops = launch.ops,
                                   .after = launch.after,
                                   .label = label_of(launch.ops, window, batch),
                                   .reason = std::string(launch.reason),
                                   .code = to_string(kernel),
                                   .band_length = launch.band.length,
                                   .cost = analyze_cost(plan, launch, registers, device),
                                   .parts = launch.parts});
    add_cost(explanation.cost, explanation.kernels.back().cost);
  }
  return explanation;
}

}  // namespace frit::runtime
