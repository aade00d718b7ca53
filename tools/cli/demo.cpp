#include <cstdio>

#include <fmt/ranges.h>
#include <frit/introspection.h>

#include "bench/measure.h"
#include "tools/cli/commands.h"

namespace frit::cli {
namespace {

std::string types_of(const bench::Tensors& tensors) {
  std::vector<std::string> types;
  for (const Tensor& tensor : tensors) types.push_back(to_string(tensor));
  return fmt::format("{}", fmt::join(types, ", "));
}

}  // namespace

void show_demo(const bench::Workload& workload, Device device) {
  const bench::Tensors inputs = bench::normal_inputs(workload.full_shapes(device), device);
  fmt::print("{}({})\non {}, {}\n\n", workload.name, types_of(inputs), to_string(device),
             device_properties(device).name);

  fmt::print("{:<8} {:>5} {:>8} {:>12}\n", "", "ops", "kernels", "median time");
  const auto show_row = [&](std::string_view label, ExecutionMode mode) {
    std::fflush(stdout);
    bench::Measurement result = bench::measure(device, [&] { return workload.run(inputs); }, {}, mode);
    fmt::print("{:<8} {:>5} {:>8} {:>9.3f} ms\n", label, result.ops, result.kernels, result.median_ms);
    return result;
  };
  const double unfused_ms = show_row("unfused", ExecutionMode::op_by_op).median_ms;
  const bench::Measurement fused = show_row("fused", ExecutionMode::fused);

  const bench::Tensors exact = bench::exact_outputs(workload, inputs, ExecutionMode::op_by_op);
  fmt::print("\nFused, the same code runs {:.1f} times as fast. Its relative error against f64 is {:.1e}.\n",
             unfused_ms / fused.median_ms, bench::worst_error(fused.outputs, exact));
}

}  // namespace frit::cli
