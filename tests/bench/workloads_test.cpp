#include "bench/workloads.h"

#include <cmath>
#include <limits>

#include <frit/creation.h>

#include "bench/measure.h"
#include "tests/harness/harness.h"

namespace frit::bench {
namespace {

Measurement measure_briefly(const Workload& workload, const Tensors& inputs) {
  return measure(test::device(), [&] { return workload.run(inputs); }, {.iterations = 3, .seconds = 0});
}

Measurement measure_small(std::string_view name) {
  const Workload& workload = find_workload(name);
  return measure_briefly(workload, normal_inputs(workload.small_shapes, test::device()));
}

TEST_CASE("the small workloads are accurate, and compile nothing after warm-up", "[device][workloads]") {
  REQUIRE(all_workloads().size() == 12);
  for (const Workload& workload : all_workloads()) {
    CAPTURE(workload.name);
    const Tensors inputs = normal_inputs(workload.small_shapes, test::device());
    const Measurement result = measure_briefly(workload, inputs);
    CHECK(worst_error(result.outputs, exact_outputs(workload, inputs, ExecutionMode::reference)) <= 1e-5);
    CHECK(result.compiles_after_warmup == 0);
  }
}

TEST_CASE("elementwise and row workloads are one kernel each", "[device][workloads]") {
  for (const std::string_view name : {"gelu", "adam", "softmax", "layer_norm", "stencil", "n_body"}) {
    CAPTURE(name);
    CHECK(measure_small(name).kernels == 1);
    if (test::full()) {
      const Workload& workload = find_workload(name);
      CHECK(measure_briefly(workload, normal_inputs(workload.cpu_shapes, test::device())).kernels == 1);
    }
  }
}

TEST_CASE("n_body allocates nothing the size of its pairs", "[device][workloads]") {
  constexpr std::int64_t bodies = 601;
  const Tensors inputs = normal_inputs({{bodies}, {bodies}, {bodies}}, test::device());
  test::client().sync_all();
  test::client().clear_caches();
  trim_memory(test::device());
  const std::int64_t before = allocator_stats(test::device()).bytes_reserved;

  const Tensors forces = find_workload("n_body").run(inputs);
  test::client().sync();
  // The pool keeps what was freed, so this counts temporaries too.
  CHECK(allocator_stats(test::device()).bytes_reserved - before < bodies * bodies * size_of(DType::f32));
}

TEST_CASE("lstm replays as a graph on a GPU", "[device][workloads][needs-accelerator]") {
  CHECK(measure_small("lstm").graph_replays == 1);
}

TEST_CASE("a measurement counts the ops and kernels of one iteration", "[device][workloads]") {
  const Workload& gelu = find_workload("gelu");
  const Tensors inputs = normal_inputs(gelu.small_shapes, test::device());
  const Measurement unfused =
      measure(test::device(), [&] { return gelu.run(inputs); }, {.seconds = 0}, ExecutionMode::op_by_op);
  CHECK(unfused.ops == 11);
  CHECK(unfused.kernels == 11);
  CHECK(test::client().execution_mode() == ExecutionMode::fused);
}

TEST_CASE("the inputs of a workload are standard normal, and differ from each other", "[workloads]") {
  const Tensors inputs = normal_inputs({{10000}, {10000}}, Device::cpu());
  double total = 0;
  double squares = 0;
  for (const float value : inputs[0].to_vector<float>()) {
    total += value;
    squares += value * value;
  }
  CHECK(std::abs(total) < 400);
  CHECK(squares == Approx(10000).epsilon(0.06));
  CHECK((inputs[0].read().bytes != inputs[1].read().bytes));
}

TEST_CASE("the error of a workload is that of its worst output", "[workloads]") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto pair = [](auto a, auto b) { return from_host(std::vector{a, b}, {2}); };
  const Tensor exact = pair(3.0, 4.0);
  CHECK(worst_error({pair(3.F, 4.F)}, {exact}) == 0);
  CHECK(worst_error({pair(3.F, 5.F), pair(3.F, 4.5F)}, {exact, exact}) == Approx(0.2));
  CHECK(worst_error({pair(3.F, std::nanf("")), pair(3.F, 4.F)}, {exact, exact}) == infinity);
  CHECK(worst_error({from_host(std::vector{3.F, 4.F}, {1, 2})}, {exact}) == infinity);
}

}  // namespace
}  // namespace frit::bench
