#include "ir/chain.h"

#include <limits>

#include "tests/planner/sketch.h"

namespace frit::test {
namespace {

using enum OpCode;

constexpr double hidden = -std::numeric_limits<double>::infinity();

struct Heads {
  Heads(Sketch& ops, std::int64_t count, std::int64_t queries, std::int64_t keys, std::int64_t width = 16)
      : query(ops.input({count, queries, width})),
        key(ops.input({count, keys, width})),
        value(ops.input({count, keys, width})),
        scores(ops.matmul(query, key.transposed(1, 2))) {}

  View query;
  View key;
  View value;
  View scores;
};

View causal(Sketch& ops, const View& scores) {
  const View keys = ops.iota({scores.layout.sizes[2]});
  return ops.apply(where,
                   {ops.apply(less_equal, {keys, ops.iota({scores.layout.sizes[1], 1})}), scores, hidden});
}

}  // namespace

TEST_CASE("attention in plain ops is one loop that carries a maximum and two sums", "[planner]") {
  Sketch ops;
  const Heads heads(ops, 3, 40, 50);
  const Planned planned = ops.plan({ops.matmul(ops.softmax(heads.scores), heads.value)});
  REQUIRE(planned.forms() == "chain");
  CHECK(planned.extents() == Dims{3, 40, 50, 16, 16});
  CHECK(planned.scratch_bytes() == 0);
  CHECK(planned.code() == R"(
chain: 2 outer, 3 inner, 4 accesses, 1 scalars, width <= 256
  %0: f32 = load a0[**|010]
  %1: f32 = load a1[*0|*10]
  %2: f32 = dot %0 %1 over [3] to [1]x[2]
  %3: f32 = reduce.maximum %2 over [2]
  %4: f32 = scalar s0
  %5: f32 = running %3
  %6: f32 = maximum %5 %4
  %7: f32 = previous %3
  %8: f32 = maximum %7 %4
  %9: f32 = subtract %8 %6
  %10: f32 = weight %9
  %11: f32 = subtract %2 %6
  %12: f32 = weight %11
  %13: f32 = maximum %3 %4
  %14: f32 = subtract %13 %3
  %15: f32 = exp %14
  %16: f32 = reduce.add %12 decay %10 over [2]
  %17: f32 = multiply %16 %15
  %18: f32 = divide %15 %17
  %19: f32 = load a2[*0|*01]
  %20: f32 = dot %12 %19 decay %10 over [2] to [1]x[4]
  %21: f32 = multiply %20 %18
  %22: f32 = store a3[**|001] %21
)");
}

TEST_CASE("a mask gives a chain a test for its tiles, and other work on the scores does not", "[planner]") {
  const auto skips = [](const std::function<View(Sketch&, const View&)>& change) {
    Sketch ops;
    const Heads heads(ops, 3, 40, 50);
    const Planned planned = ops.plan({ops.matmul(ops.softmax(change(ops, heads.scores)), heads.value)});
    REQUIRE(planned.forms() == "chain");
    return planned.kernel().loop.visible != ir::no_value;
  };
  CHECK(skips(causal));
  CHECK(skips([](Sketch& ops, const View& x) { return ops.apply(add, {x, ops.input({40, 50})}); }));
  CHECK(skips([](Sketch& ops, const View& x) { return ops.apply(multiply, {causal(ops, x), 0.5}); }));
  CHECK_FALSE(skips([](Sketch& ops, const View& x) { return ops.apply(multiply, {x, 0.5}); }));
  CHECK_FALSE(skips([](Sketch& ops, const View& x) { return ops.apply(tanh, {causal(ops, x)}); }));
}

TEST_CASE("a plane is stored if something needs it whole", "[planner]") {
  Sketch ops;
  const Heads heads(ops, 3, 40, 50);
  const View weights = ops.softmax(heads.scores);
  const View output = ops.matmul(weights, heads.value);
  CHECK(ops.plan({output, weights}).forms() == "contraction rows contraction");
  // This needs the final sum at each point, and no factor can stand in for it.
  CHECK(ops.plan({ops.matmul(ops.apply(sqrt, {weights}), heads.value)}).forms() ==
        "contraction rows contraction");
  CHECK(ops.plan({ops.fold(reduce_sum, weights, 1), output}).forms().find("chain") == std::string::npos);
}

TEST_CASE("wide products keep their own kernels", "[planner]") {
  Sketch ops;
  const Heads heads(ops, 2, 40, 50, 300);
  CHECK(ops.plan({ops.matmul(ops.softmax(heads.scores), heads.value)}).forms() ==
        "contraction rows contraction");
}

TEST_CASE("without a softmax, only a plane that dwarfs its matrices is not stored", "[planner]") {
  const auto forms = [](std::int64_t batch, std::int64_t hidden, bool with_weight_gradient) {
    Sketch ops;
    const View x = ops.input({batch, 16});
    const View plane = ops.apply(tanh, {ops.matmul(x, ops.input({16, hidden}))});
    std::vector results = {ops.matmul(plane, ops.input({hidden, 16}))};
    if (with_weight_gradient) results.push_back(ops.matmul(plane.transposed(0, 1), x));
    return ops.plan(results).forms();
  };
  CHECK(forms(5000, 64, false) == "chain");
  CHECK(forms(5000, 24, false) == "contraction contraction");
  CHECK(forms(100, 64, true) == "chain");
  CHECK(forms(5000, 64, true) == "contraction contraction contraction");
}

TEST_CASE("what has to run within a chain breaks it, and what only lies there does not", "[planner]") {
  const auto forms = [](bool values_need_the_maximum) {
    Sketch ops;
    const Heads heads(ops, 3, 50, 50);
    const View peak = ops.fold(reduce_max, heads.scores, 2);
    const View weights = ops.apply(exp, {ops.apply(subtract, {heads.scores, peak})});
    ops.assign(heads.key.sliced(1, 0, 9), 0.0);
    const View value =
        ops.fold(scan_sum, values_need_the_maximum ? ops.apply(add, {heads.value, peak}) : heads.value, 1);
    return ops.plan({ops.matmul(weights, value)}).forms();
  };
  CHECK(forms(false) == "columns chain map");
  CHECK(forms(true).find("chain") == std::string::npos);
}

TEST_CASE("one query splits long keys into chunks", "[planner]") {
  Sketch ops;
  const Heads heads(ops, 2, 1, 5000);
  const Planned planned = ops.plan({ops.matmul(ops.softmax(heads.scores), heads.value)});
  REQUIRE(planned.forms() == "chain columns");
  CHECK(planned.extents(0) == Dims{4, 2, 1280, 16, 16});
  CHECK(planned.kernel().loop.end != ir::no_value);
  CHECK(ir::Chain(planned.kernel()).row_axis == ir::Chain::no_axis);
}

TEST_CASE("attention's gradients are one kernel, or one for each way that the plane is folded", "[planner]") {
  Sketch ops;
  const Heads heads(ops, 3, 40, 50);
  const View gradient = ops.input({3, 40, 16});
  const View weights =
      ops.apply(exp, {ops.apply(subtract, {causal(ops, heads.scores), ops.input({3, 40, 1})})});
  const View of_weights = ops.matmul(gradient, heads.value.transposed(1, 2));
  const View of_scores =
      ops.apply(multiply, {weights, ops.apply(subtract, {of_weights, ops.input({3, 40, 1})})});
  const std::vector gradients = {ops.apply(multiply, {ops.matmul(of_scores, heads.key), 0.25}),
                                 ops.matmul(of_scores.transposed(1, 2), heads.query),
                                 ops.matmul(weights.transposed(1, 2), gradient)};

  const Planned both = ops.plan(gradients);
  REQUIRE(both.forms() == "chain");
  CHECK(both.kernel().outer_rank == 1);
  CHECK(both.kernel().loop.visible != ir::no_value);
  CHECK(both.scratch_bytes() == 0);

  const Planned apart = ops.plan(gradients, Sketch::gpu_like());
  REQUIRE(apart.forms() == "chain chain");
  CHECK(apart.extents(0) == Dims{3, 40, 50, 16, 16, 16});
  CHECK(apart.extents(1) == Dims{3, 50, 40, 16, 16, 16, 16});
  CHECK(apart.kernel(1).width_bound == 64);
}

}  // namespace frit::test
