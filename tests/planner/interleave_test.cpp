#include "tests/planner/sketch.h"

namespace frit::test {
namespace {

using enum OpCode;

ir::Target interleaving_target() {
  ir::Target target = Sketch::cpu_like();
  target.packs_weights = true;
  target.min_interleaved_channels = 8;
  target.keeps_interleaved = true;
  target.max_window_points = 64;
  return target;
}

/// Of one image `[channels, side, side]`, with a 3 x 3 window. With no outputs, it is depthwise.
View convolve(Sketch& ops, const View& x, std::int64_t outputs = 0) {
  const std::int64_t channels = x.layout.sizes[0];
  const std::int64_t side = x.layout.sizes[1];
  const View windows = x.restrided({channels, 3, 3, side - 2, side - 2}, {side * side, side, 1, side, 1});
  if (outputs == 0) return ops.contract(ops.input({channels, 3, 3, 1, 1}), windows, 0b110);
  return ops.contract(ops.input({outputs, channels, 3, 3, 1, 1}), windows, 0b1110);
}

}  // namespace

TEST_CASE("channels stay interleaved from one convolution to the next", "[planner]") {
  Sketch ops;
  const View first = ops.apply(maximum, {convolve(ops, ops.input({16, 14, 14}), 24), 0.0});
  const View y = convolve(ops, ops.apply(exp, {convolve(ops, first, 32)}));
  const Planned planned = ops.plan({y}, interleaving_target());
  // The copies of the image and of the depthwise weights share a launch. The last is of the result.
  REQUIRE(planned.forms() == "map contraction contraction columns map");
  CHECK(planned.extents(1) == Dims{12, 12, 24, 3, 3, 16});
  CHECK(planned.extents(2) == Dims{10, 10, 32, 3, 3, 24});
  CHECK(planned.extents(3) == Dims{8, 8, 32, 3, 3});
  CHECK(planned.kernel(3).row_bound == 64);
  CHECK(planned.plan.weights.size() == 2);
  CHECK(planned.plan.interleaved.empty());

  CHECK(ops.plan({y}, Sketch::gpu_like()).forms() == "contraction contraction columns");
}

TEST_CASE("neighbouring windows share their taps, if there are enough of them", "[planner]") {
  const auto taps = [](std::int64_t channels, std::int64_t side) {
    Sketch ops;
    const Planned planned =
        ops.plan({convolve(ops, ops.input({channels, side, side}))}, interleaving_target());
    return planned.kernel(channels < 8 ? 0 : planned.launch_count() - 2).taps;
  };
  CHECK(taps(16, 9) == ir::Taps{3, 1});
  CHECK(taps(2, 40) == ir::Taps{3, 1});
  CHECK(taps(16, 8) == ir::Taps());
}

TEST_CASE("the gradient of a depthwise weight is folded in chunks that are windows", "[planner]") {
  Sketch ops;
  const View windows = ops.input({30, 30, 16}).restrided({3, 3, 28, 28, 16}, {480, 16, 480, 16, 1});
  const Planned planned =
      ops.plan({ops.contract(windows, ops.input({28, 28, 16}), 0b01100)}, interleaving_target());
  REQUIRE(planned.forms() == "columns columns");
  CHECK(planned.extents(0) == Dims{14, 3, 3, 16, 2, 28});
  CHECK(planned.kernel(0).row_bound == 64);
}

TEST_CASE("what is made from an image with its channels last is stored so too", "[planner]") {
  Sketch ops;
  const View x = ops.input({14, 14, 16}).restrided({16, 14, 14}, {1, 224, 16});
  const View y = convolve(ops, ops.apply(exp, {x}), 24);
  const Planned planned = ops.plan({y}, interleaving_target());
  REQUIRE(planned.forms() == "map contraction map");
  CHECK(planned.extents(0) == Dims{3136});
}

TEST_CASE("few channels stay planar", "[planner]") {
  Sketch ops;
  const Planned planned =
      ops.plan({convolve(ops, convolve(ops, ops.input({3, 40, 40}), 4))}, interleaving_target());
  REQUIRE(planned.forms() == "contraction columns");
  CHECK(planned.extents(1) == Dims{4, 36, 36, 3, 3});
}

TEST_CASE("padding is stored for a convolution with many channels, and fused into one with few",
          "[planner]") {
  const auto forms = [](std::int64_t outputs) {
    Sketch ops;
    const View padded = ops.empty({3, 30, 30});
    ops.assign(padded, 0.0);
    ops.assign(padded.sliced(1, 1, 29).sliced(2, 1, 29), ops.input({3, 28, 28}));
    return ops.plan({convolve(ops, padded, outputs)}, interleaving_target()).forms();
  };
  CHECK(forms(24) == "map contraction map");
  CHECK(forms(4) == "contraction");
}

TEST_CASE("only the margins of a large padded image are filled", "[planner]") {
  Sketch ops;
  const View padded = ops.empty({16, 33, 33});
  ops.assign(padded, 0.0);
  ops.assign(padded.sliced(1, 1, 31).sliced(2, 3, 33), ops.input({16, 30, 30}));
  const Planned planned = ops.plan({convolve(ops, padded, 24)}, interleaving_target());
  REQUIRE(planned.forms() == "map map map contraction map");
  CHECK(planned.extents(0) == Dims{2, 2 * 33 * 16});
  CHECK(planned.extents(1) == Dims{30, 3 * 16});
}

TEST_CASE("a window that is cut short leaves its images interleaved for the next", "[planner]") {
  Sketch first;
  const View y = convolve(first, first.input({3, 14, 14}), 24);
  ir::Window window = first.window({y});
  CHECK(fusion::make_plan(window, interleaving_target(), true).launches.size() == 2);
  window.is_cut_short = true;
  const fusion::Plan plan = fusion::make_plan(window, interleaving_target(), true);
  CHECK(plan.launches.size() == 1);
  REQUIRE(plan.interleaved.size() == 1);
  CHECK(plan.interleaved[0].slot == y.slot);

  Sketch second;
  const View x = second.input({24, 12, 12});
  window = second.window({convolve(second, x, 8)});
  CHECK(fusion::make_plan(window, interleaving_target(), true).launches.size() == 3);
  window.mark_interleaved(x.slot, {24, 144, DType::f32});
  CHECK(fusion::make_plan(window, interleaving_target(), true).launches.size() == 2);
}

TEST_CASE("only a matrix that a plan finds in memory, and leaves there, is a weight", "[planner]") {
  Sketch ops;
  const View x = ops.input({20, 30});
  const View weight = ops.input({30, 30});
  const View twice = ops.matmul(ops.matmul(x, weight), weight);
  const View computed = ops.matmul(x, ops.apply(exp, {ops.input({30, 30})}));
  const View batched = ops.matmul(ops.input({4, 20, 30}), ops.input({4, 30, 30}));
  const fusion::Plan plan = ops.plan({twice, computed, batched}, interleaving_target()).plan;
  REQUIRE(plan.weights.size() == 1);
  CHECK(plan.weights[0].slot == weight.slot);
  CHECK(plan.weights[0].arguments.size() == 2);
}

}  // namespace frit::test
