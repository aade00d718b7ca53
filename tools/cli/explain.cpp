#include <fmt/core.h>
#include <frit/explain.h>

#include "tools/cli/commands.h"

namespace frit::cli {

void show_plans(const bench::Workload& workload, Device device, bool dot) {
  const bench::Tensors inputs = bench::normal_inputs(workload.full_shapes(device), device);
  bench::Tensors outputs;
  std::vector<PlanExplanation> plans;
  // The first runs also pay for fresh pages and cold caches.
  for (int run = 0; run < 3; ++run) plans = explain(device, [&] { outputs = workload.run(inputs); });
  if (dot) {
    fmt::print("{}", to_dot(plans));
    return;
  }
  for (const PlanExplanation& plan : plans) fmt::print("{}", to_string(plan));
}

}  // namespace frit::cli
