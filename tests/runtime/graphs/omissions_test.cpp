// A capture says so when it leaves out work from inside its scope.

#include <thread>

#include "tests/harness/child.h"
#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

using Catch::Contains;

void on_another_thread(const std::function<void()>& work) { std::thread(work).join(); }

GraphConfig strict() {
  GraphConfig config;
  config.strict = true;
  return config;
}

}  // namespace

TEST_CASE("a strict capture fails if another stream works on its tensors", "[device][graphs]") {
  const PolicyGuard policy(strict());
  const Tensor w = vector({1, 2});
  Tensor y;
  const auto use = [&] { y = w * 2; };
  const auto update_elsewhere = [&] { on_another_thread([&] { w -= 0.25; }); };
  CHECK_THROWS_WITH(captured([&] { use(), update_elsewhere(); }), Contains("another stream wrote a tensor"));
  CHECK_THROWS_WITH(captured([&] { update_elsewhere(), use(); }), Contains("another stream wrote a tensor"));
  CHECK_THROWS_WITH(captured([&] {
                      w += 1;
                      const StreamGuard guard(Stream::named("reader"));
                      y = w * 2;
                    }),
                    Contains("another stream read a tensor"));
  CHECK(values(w) == Values{0.5, 1.5});
}

TEST_CASE("a strict capture allows work before it, and work that shares only what it reads",
          "[device][graphs]") {
  const PolicyGuard policy(strict());
  Tensor w;
  {
    const StreamGuard guard(Stream::named("earlier"));
    w = vector({1, 2}) + 1;
  }
  Tensor y;
  const CapturedGraph graph = captured([&] {
    y = w * 2;
    on_another_thread([&] { (w * 3).read(); });
  });
  graph.replay();
  CHECK(values(y) == Values{4, 6});
}

TEST_CASE("another thread is captured if it uses the captured stream", "[device][graphs]") {
  const PolicyGuard policy(strict());
  const Tensor w = vector({1});
  const CapturedGraph graph = captured([&] {
    on_another_thread([&, stream = Stream::current()] {
      const StreamGuard guard(stream);
      w -= 0.25;
    });
  });
  graph.replay();
  graph.replay();
  CHECK(values(w) == Values{0.5});
}

TEST_CASE("child: a capture has an op on another device", "[.child]") {
  const Tensor here = vector({1});
  const Tensor there = zeros({1}, DType::f32, {DeviceType::cpu, 1});
  captured([&] {
    here += 1;
    there += 1;
  }).replay();
}

TEST_CASE("a capture warns of an op on another device, or fails if strict", "[device][graphs]") {
  const std::string child = "child: a capture has an op on another device";
  const ChildResult lenient = run_child(child, {"FRIT_CPU_DEVICES=2"});
  CHECK(lenient.status == 0);
  CHECK_THAT(lenient.output, Contains("frit warning: the capture") && Contains("it had ops on cpu:1"));
  const ChildResult failed = run_child(child, {"FRIT_CPU_DEVICES=2", "FRIT_GRAPH_STRICT=1"});
  CHECK(failed.status != 0);
  CHECK_THAT(failed.output, Contains("had ops on"));
}

TEST_CASE("a graph follows its generator when that is moved", "[device][graphs]") {
  const auto draw = [](Generator& generator) { return uniform(generator, {4}, DType::f32, device()); };
  Generator plain = {.seed = 5};
  std::vector<Generator> generators(1, plain);
  Tensor first;
  Tensor second;
  const CapturedGraph graph = captured([&] {
    first = draw(generators[0]);
    generators.resize(100);
    second = draw(generators[0]);
  });
  Generator moved;
  moved = std::move(generators[0]);
  generators.clear();
  for (int replay = 0; replay < 2; ++replay) {
    graph.replay();
    CHECK(values(first) == values(draw(plain)));
    CHECK(values(second) == values(draw(plain)));
    CHECK(values(draw(moved)) == values(draw(plain)));
  }
  moved = {.seed = 5};
  graph.replay();
  CHECK(moved.counter == 2);
}

}  // namespace frit::test
