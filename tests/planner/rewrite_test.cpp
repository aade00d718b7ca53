#include "ir/slices.h"
#include "tests/planner/sketch.h"

namespace frit::test {

using enum OpCode;

TEST_CASE("a concatenation that is only read becomes guarded loads", "[planner]") {
  Sketch ops;
  const View x = ops.input({6, 8});
  const View turned = ops.empty({6, 8});
  ops.assign(turned.sliced(1, 0, 4), ops.apply(negate, {x.sliced(1, 4, 8)}));
  ops.assign(turned.sliced(1, 4, 8), x.sliced(1, 0, 4));
  const View y = ops.apply(exp, {turned});
  const Planned planned = ops.plan({y});
  REQUIRE(planned.forms() == "map");
  CHECK(planned.scratch_bytes() == 0);
  CHECK(planned.code() == R"(
map: 2 outer, 0 inner, 5 accesses, 2 scalars
  %0: u32 = position a0[01]
  %1: u32 = scalar s0
  %2: bool = less %0 %1
  %3: f32 = load a1[*1] if %2
  %4: f32 = negate %3
  %5: u32 = position a2[01]
  %6: u32 = scalar s1
  %7: bool = less %5 %6
  %8: f32 = load a3[*1] if %7
  %9: f32 = where %7 %8 %4
  %10: f32 = exp %9
  %11: f32 = store a4[*1] %10
)");
  // One that is kept is written piece by piece, each with no guard.
  CHECK(ops.plan({y, turned}).forms() == "map map map");
}

TEST_CASE("a guard is left out where it always holds", "[planner]") {
  Sketch ops;
  const View padded = ops.empty({12});
  ops.assign(padded, 0.0);
  ops.assign(padded.sliced(0, 1, 11), ops.input({10}));
  const auto guarded_loads = [&](std::int64_t start) {
    const Planned planned = ops.plan({ops.apply(exp, {padded.sliced(0, start, start + 10)})});
    REQUIRE(planned.forms() == "map");
    return std::ranges::count_if(planned.kernel().code, [](const ir::Instruction& step) {
      return step.step == ir::Step::load && !step.is_plain_load();
    });
  };
  CHECK(guarded_loads(0) == 1);
  CHECK(guarded_loads(1) == 0);
  CHECK(guarded_loads(2) == 1);
}

TEST_CASE("a long scan is blocked as the target says", "[planner]") {
  Sketch ops;
  const View sums = ops.fold(scan_sum, ops.input({1003}), 0);
  CHECK(ops.plan({sums}).forms() == "columns");
  ir::Target target = Sketch::cpu_like();
  target.scan_block = 50;
  const Planned planned = ops.plan({sums}, target);
  CHECK(planned.extents(0) == Dims{20, 50});
  CHECK(planned.launch_count() > 2);
  CHECK(planned.scratch_bytes() < 1003);  // Only the blocks' totals are stored.
}

TEST_CASE("a dot takes narrow inputs as they are", "[planner]") {
  Sketch ops;
  const auto wide = [&] { return ops.apply(cast, {ops.input({20, 20}, DType::i8)}, DType::i32); };
  const View a = wide();
  CHECK(ops.plan({ops.matmul(a, wide())}).code() == R"(
contraction: 2 outer, 1 inner, 3 accesses, 0 scalars
  %0: i8 = load a0[*0|1]
  %1: i8 = load a1[01|*]
  %2: i32 = dot %0 %1 over [2] to [0]x[1]
  %3: i32 = store a2[*1|0] %2
)");
}

TEST_CASE("a convolution's columns are all the axes of a small image", "[planner]") {
  Sketch ops;
  const View windows = ops.input({8, 9, 9}).restrided({1, 8, 3, 3, 7, 7}, {0, 81, 9, 1, 9, 1});
  const View weight = ops.input({16, 8, 3, 3, 1, 1});
  const Planned planned = ops.plan({ops.contract(weight, windows, 0b1110)});
  REQUIRE(planned.forms() == "contraction");
  CHECK(planned.extents() == Dims{16, 7, 7, 8, 3, 3});
  const ir::Instruction& dot = planned.kernel().code[ir::first_reduction(planned.kernel())];
  CHECK(dot.rows == 0b1);
  CHECK(dot.columns == 0b110);
  CHECK(dot.folded == 0b111000);
}

TEST_CASE("independent launches of one kernel become parts", "[planner]") {
  Sketch ops;
  std::vector<View> results;
  for (std::int64_t size = 2; size < 72; ++size) {
    const View x = ops.input({size * 20});
    results.push_back(ops.apply(exp, {x}));
    ops.assign(x.sliced(0, 0, 3), 0.0);
  }
  const Planned planned = ops.plan(results);
  REQUIRE(planned.launch_count() == 4);
  CHECK(planned.plan.launches[0].parts == 64);
  CHECK(planned.plan.launches[2].parts == 6);
  CHECK(planned.kernel().max_parts == 0);
  CHECK(ops.plan(results, Sketch::gpu_like()).kernel().max_parts == 64);
}

TEST_CASE("parts may write one tensor, but not one element", "[planner]") {
  const auto launches = [](int axis, std::int64_t second_start) {
    Sketch ops;
    const View x = ops.input({8, 8});
    const Dims shape = x.sliced(axis, 0, 3).layout.sizes;
    ops.assign(x.sliced(axis, 0, 3), ops.input(shape));
    ops.assign(x.sliced(axis, second_start, second_start + 3), ops.input(shape));
    return ops.plan({}).launch_count();
  };
  for (const int axis : {0, 1}) {
    CHECK(launches(axis, 3) == 1);
    CHECK(launches(axis, 2) == 2);
  }
}

}  // namespace frit::test
