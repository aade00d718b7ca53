#include "tests/planner/sketch.h"

namespace frit::test {

using enum OpCode;

TEST_CASE("elementwise ops are one map, with no memory between them", "[planner]") {
  Sketch ops;
  const View x = ops.input({6, 20});
  const View bias = ops.input({20});
  const Planned planned =
      ops.plan({ops.apply(tanh, {ops.apply(multiply, {ops.apply(add, {x, bias}), 0.5})})});
  REQUIRE(planned.forms() == "map");
  CHECK(planned.extents() == Dims{6, 20});
  CHECK(planned.scratch_bytes() == 0);
  CHECK(planned.code() == R"(
map: 2 outer, 0 inner, 3 accesses, 1 scalars
  %0: f32 = load a0[*1]
  %1: f32 = load a1[01]
  %2: f32 = add %0 %1
  %3: f32 = scalar s0
  %4: f32 = multiply %2 %3
  %5: f32 = tanh %4
  %6: f32 = store a2[*1] %5
)");
}

TEST_CASE("what nobody can read is not planned", "[planner]") {
  Sketch ops;
  const View x = ops.input({9});
  ops.apply(exp, {x});
  CHECK(ops.plan({}).launch_count() == 0);
  const Planned planned = ops.plan({ops.apply(negate, {x})});
  REQUIRE(planned.launch_count() == 1);
  CHECK(planned.plan.launches[0].ops == std::vector{1});
}

TEST_CASE("a reduction's form follows the memory that it walks", "[planner]") {
  const auto form_of = [](int axis, bool is_transposed) {
    Sketch ops;
    const View x = ops.input({40, 40});
    return ops.plan({ops.fold(reduce_sum, is_transposed ? x.transposed(0, 1) : x, axis)}).forms();
  };
  CHECK(form_of(1, false) == "rows");
  CHECK(form_of(0, false) == "columns");
  CHECK(form_of(1, true) == "columns");
  CHECK(form_of(0, true) == "rows");
}

TEST_CASE("softmax is one kernel with two reductions", "[planner]") {
  Sketch ops;
  const Planned planned = ops.plan({ops.softmax(ops.input({3, 5, 37}))});
  REQUIRE(planned.forms() == "rows");
  CHECK(planned.extents() == Dims{15, 37});
  CHECK(std::ranges::count(planned.kernel().code, ir::Step::reduce, &ir::Instruction::step) == 2);
}

TEST_CASE("a cut says why it is there", "[planner]") {
  Sketch ops;
  const Planned planned =
      ops.plan({ops.apply(multiply, {ops.input({6, 20}), ops.apply(exp, {ops.input({20})})})});
  REQUIRE(planned.forms() == "map map");
  CHECK(planned.plan.launches[0].reason == "its reader would compute each element many times");
  CHECK(planned.plan.launches[1].after == std::vector{0});
}

TEST_CASE("a read comes before the write that follows it", "[planner]") {
  Sketch ops;
  const View x = ops.input({4, 50});
  const View sums = ops.fold(reduce_sum, x, 1);
  ops.assign(x.sliced(0, 1, 2), 0.0);
  CHECK(ops.plan({sums}).forms() == "rows map");
}

TEST_CASE("a plan serves other sizes while its conditions hold", "[planner]") {
  const auto window_for = [](std::int64_t rows, std::int64_t length) {
    Sketch ops;
    return ops.window({ops.softmax(ops.input({rows, length}))});
  };
  const fusion::Plan plan = fusion::make_plan(window_for(5, 37), Sketch::cpu_like(), true);
  std::vector<std::int64_t> registers;
  CHECK(plan.sizes.evaluate(window_for(11, 300).integers, registers));
  CHECK(registers[plan.arguments[1].offset] == 300);
  // These rows fit a register, or are too long to keep.
  CHECK_FALSE(plan.sizes.evaluate(window_for(11, 7).integers, registers));
  CHECK_FALSE(plan.sizes.evaluate(window_for(11, 1 << 20).integers, registers));
}

TEST_CASE("a product's plan does not depend on its number of rows", "[planner]") {
  const auto window_for = [](std::int64_t rows) {
    Sketch ops;
    return ops.window({ops.matmul(ops.input({rows, 20}), ops.input({20, 30}))});
  };
  std::vector<std::int64_t> registers;
  CHECK(fusion::make_plan(window_for(3), Sketch::cpu_like(), true)
            .sizes.evaluate(window_for(700).integers, registers));
}

TEST_CASE("a long row is split, and a second kernel combines its sums", "[planner]") {
  Sketch ops;
  const Planned planned = ops.plan({ops.fold(reduce_sum, ops.input({100'001}), 0)});
  REQUIRE(planned.forms() == "rows rows");
  CHECK(planned.extents(0) == Dims{6, 16'667});
  CHECK(planned.extents(1) == Dims{6});
}

TEST_CASE("kernels that can be sliced alike form a band", "[planner]") {
  Sketch ops;
  const View y = ops.softmax(ops.matmul(ops.input({8, 30, 20}), ops.input({8, 20, 40})));
  const Planned planned = ops.plan({y});
  REQUIRE(planned.forms() == "contraction rows");
  CHECK(planned.plan.launches[0].band.length == 2);
  CHECK(ops.plan({y}, Sketch::gpu_like()).plan.launches[0].band.length == 0);
}

}  // namespace frit::test
