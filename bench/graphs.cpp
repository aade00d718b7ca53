#include "bench/graphs.h"

#include <algorithm>

#include <frit/frit.h>

namespace frit::bench {
namespace {

/// Sinkhorn's iteration: each step scales the rows or the columns, and needs all of the step before it.
Tensors balance(const Tensors& inputs) {
  constexpr int steps = 100;
  Tensor x = abs(inputs[0]);
  for (int step = 0; step < steps; ++step) x = x / sum(x, step % 2, true);
  return {x};
}

std::int64_t scratch_bytes(Device device, const Tensors& inputs, int graph_count, bool shared) {
  const auto backend = get_accelerator_graph_backend(device);
  const GraphPoolHandle pool = backend->graph_pool_handle();
  const std::int64_t before = backend->memory_allocated();
  std::vector<CapturedGraph> graphs;
  Tensors totals;
  for (int i = 0; i < graph_count; ++i) {
    graphs.push_back(backend->create_graph());
    const auto capture = backend->capture(graphs.back(), shared ? pool : backend->graph_pool_handle());
    totals.push_back(sum(balance(inputs)[0]));
  }
  return backend->memory_allocated() - before;
}

}  // namespace

GraphComparison compare_graphs(Device device, bool small, const Schedule& schedule) {
  GraphComparison result;
  const Tensors inputs = normal_inputs({{16, 16}}, device);
  const GraphConfig previous = graph_config();
  const auto measure_in = [&](GraphMode mode) {
    set_graph_config({.mode = mode, .strict = true});
    return measure(device, [&] { return balance(inputs); }, schedule);
  };
  result.direct = measure_in(GraphMode::none);
  result.automatic = measure_in(GraphMode::local);

  const auto backend = get_accelerator_graph_backend(device);
  const CapturedGraph graph = backend->create_graph();
  GraphCapture capture = backend->capture(graph);
  const Tensors outputs = balance(inputs);
  capture.end();
  const auto replay = [&] {
    graph.replay();
    return Tensors(outputs);
  };
  result.captured = measure(device, replay, schedule);
  const RecordedFunction function(inputs, balance);
  result.recorded = measure(device, [&] { return function(inputs); }, schedule);
  set_graph_config(previous);

  const Tensors exact = exact_outputs({.run = balance}, inputs, ExecutionMode::reference);
  for (const Measurement* each : {&result.direct, &result.automatic, &result.captured, &result.recorded}) {
    result.error = std::max(result.error, worst_error(each->outputs, exact));
  }

  const std::int64_t size = small ? 61 : 1024;
  const Tensors large = normal_inputs({{size, size}}, device);
  result.graph_count = 8;
  result.separate_pool_bytes = scratch_bytes(device, large, result.graph_count, false);
  result.shared_pool_bytes = scratch_bytes(device, large, result.graph_count, true);
  return result;
}

}  // namespace frit::bench
