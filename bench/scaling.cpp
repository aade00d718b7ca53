#include "bench/scaling.h"

#include <frit/frit.h>

#include "support/clock.h"

namespace frit::bench {
namespace {

/// Reductions and elementwise ops. With a `variant`, they are in an order that no earlier plan has.
Tensors mixed_ops(const Tensor& start, std::int64_t ops, std::uint64_t variant = 0) {
  Tensor x = start;
  for (std::int64_t step = 0; step < ops / 4; ++step) {
    variant = variant * 6364136223846793005ULL;
    const int axis = static_cast<int>(step % 2);
    x = tanh(x * 1.5);
    x = x - ((variant >> 63) != 0 ? min(x, axis, true) : max(x, axis, true));
  }
  return {x};
}

double planning_ms(Device device, const Tensor& x, std::int64_t ops, bool as_one_window, int repeats) {
  static std::uint64_t variant = 1;
  const GraphConfig previous = graph_config();
  set_graph_config({.mode = as_one_window ? GraphMode::full_iteration : GraphMode::local});
  std::vector<double> samples;
  for (int i = 0; i <= repeats; ++i) {
    mark_iteration();
    const double start = wall_seconds();
    const Tensors outputs = mixed_ops(x, ops, variant += 2);
    GlobalFusionClient(device).sync();
    if (i > 0) samples.push_back((wall_seconds() - start) * 1e3);  // The first compiles the kernels.
  }
  set_graph_config(previous);
  return quantile(samples, 0.5);
}

}  // namespace

std::vector<Growth> measure_growth(Device device, bool small, const Schedule& schedule) {
  std::vector<Growth> all;
  const auto add = [&](std::string_view name, std::int64_t size,
                       const std::function<double(std::int64_t)>& time) {
    all.push_back({name, time(size), time(10 * size)});
  };
  const Tensor x = normal_inputs({{8, 8}}, device)[0];
  add("ops", small ? 20 : 10'000, [&](std::int64_t ops) {
    return measure(device, [&] { return mixed_ops(x, ops); }, schedule).median_ms;
  });
  add("ops_planned", small ? 20 : 10'000,
      [&](std::int64_t ops) { return planning_ms(device, x, ops, false, 5); });
  add("one_window_planned", small ? 20 : 10'000,
      [&](std::int64_t ops) { return planning_ms(device, x, ops, true, 5); });

  const auto time_rows = [&](std::string_view workload, std::int64_t rows) {
    std::vector<Dims> shapes = find_workload(workload).cpu_shapes;
    Tensors inputs;
    Generator generator;
    for (Dims& shape : shapes) {
      if (shape.size() == 2) shape[0] = rows;
      inputs.push_back(normal(generator, shape, DType::f32, device));
    }
    return measure(device, [&] { return find_workload(workload).run(inputs); }, schedule).median_ms;
  };
  for (const std::string_view workload : {"gelu", "softmax", "column_dot"}) {
    add(workload, small ? 2 : 16384, [&](std::int64_t rows) { return time_rows(workload, rows); });
  }
  return all;
}

}  // namespace frit::bench
