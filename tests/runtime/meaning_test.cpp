// Custom ops that also say what they mean.

#include <future>

#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Counts the calls of its code, which leaves the result at -1 on any device.
struct Op {
  Tensor operator()(const Tensors& reads, const Tensor& result) {
    // The code can only be moved.
    auto code = [counter = std::make_unique<int*>(&calls)](const OperationContext&) { ++**counter; };
    return client().register_op(Stream::current(), {"own", reads, {result}}, std::move(code), meaning)[0];
  }
  Tensor operator()(const Tensor& x) { return (*this)({x}, vector(Values(x.element_count(), -1))); }

  OperationMeaning meaning = [](const Tensors& reads) { return Tensors{flatten((reads[0] * reads[0]) + 1)}; };
  int calls = 0;
};

TEST_CASE("an op's meaning fuses with its neighbours, and alone its code is called", "[device][meaning]") {
  Op op;
  const Tensor x = vector({1, 2});
  Tensor y;
  CHECK(kernels([&] { return y = op(x * 2) * 10; }) == 1);
  CHECK(values(y) == Values{50, 170});
  CHECK(op.calls == 0);
  CHECK(kernels([&] { return y = op(x); }) == 0);
  CHECK(values(y) == Values{-1, -1});
  CHECK(op.calls == 1);
  op(x);
  client().sync();
  CHECK(op.calls == 1);

  const ModeGuard reference(ExecutionMode::reference);
  CHECK(values(op(x)) == Values{2, 5});
}

TEST_CASE("an op whose meaning has a product is called, between its neighbours", "[device][meaning]") {
  Op op = {[](const Tensors& reads) { return Tensors{flatten(matmul(reads[0], reads[0]))}; }};
  const Tensor x = counting({2, 2});
  const auto body = [&](const Tensors& inputs) { return Tensors{op(inputs[0] + 1) * 3}; };
  CHECK(values(body({x})[0]) == Values(4, -3));
  const RecordedFunction function({x}, body);
  CHECK(values(function({x})[0]) == Values(4, -3));
  Tensor y;
  const CapturedGraph graph = captured([&] { y = body({x})[0]; });
  graph.replay();
  CHECK(values(y) == Values(4, -3));
  CHECK(op.calls == 3);

  const std::vector<PlanExplanation> plans = graph.explain();
  REQUIRE(plans.size() == 3);
  CHECK(plans[1].ops == std::vector<std::string>{"f32[4] = own(f32[2,2])"});
}

TEST_CASE("the code of an op gets all its reads, even those that its meaning ignores", "[meaning]") {
  if (device().type != DeviceType::cpu) return;
  const auto add = [](const OperationContext& context) {
    *context.writes[0].data<float>() = *context.reads[0].data<float>() + *context.reads[1].data<float>();
  };
  const auto meaning = [](const Tensors& reads) { return Tensors{matmul(reads[0], reads[0])}; };
  const Tensor one = vector({1});
  const Tensor y =
      client().register_op(Stream::current(), {"add", {one * 3, one * 0}, {empty({})}}, add, meaning)[0] + 1;
  CHECK(values(y) == Values{4});
}

TEST_CASE("an op's code never stands for another thread's ops", "[device][meaning]") {
  const StreamGuard guard(Stream::named("shared by two"));
  const Tensor x = vector({1, 2});
  Tensor theirs;
  Op op = {[&](const Tensors& reads) {
    const auto intrude = [&] {
      const StreamGuard same(Stream::named("shared by two"));
      theirs = x + 5;
    };
    std::async(std::launch::async, intrude).get();
    return Tensors{reads[0] * matmul(reads[0], reads[0])};
  }};
  CHECK(values(op(x)) == Values{5, 10});
  CHECK(values(theirs) == Values{6, 7});
}

TEST_CASE("a meaning that does not match its writes is rejected", "[device][meaning]") {
  const Tensor x = vector({1, 2});
  CHECK_REJECTS(Op{[](const Tensors&) { return Tensors(); }}(x),
                "own: its meaning gives 0 values for 1 writes");
  CHECK_REJECTS(Op{[](const Tensors& reads) { return Tensors{sum(reads[0])}; }}(x),
                "own: its meaning gives f32[] for a write of f32[2]");
  CHECK_REJECTS(Op{nullptr}(x), "own: the op's meaning is empty");
  CHECK(values(Op()(x * 1) + 0) == Values{2, 5});
}

TEST_CASE("explain shows a custom op, and its failure names its module", "[device][meaning]") {
  const Tensor x = vector({1, 2});
  const Tensor y = empty_like(x);
  const auto scope = module_scope("decoder");
  const std::vector<PlanExplanation> plans = explain(device(), [&] {
    client().register_op(Stream::current(), {"median", {x}, {y}}, [](const OperationContext&) {});
  });
  REQUIRE(plans.size() == 1);
  CHECK(plans[0].kernels[0].form == "custom");
  CHECK(plans[0].cost.bytes_accessed == 16);
  CHECK(plans[0].cost.measured_seconds > 0);
  CHECK_THAT(to_string(plans[0]),
             Catch::Contains("kernel 0: custom in decoder\n      f32[2] = median(f32[2])"));

  client().register_op(Stream::current(), {"median", {x}, {y}},
                       [](const OperationContext&) { throw Error("no"); });
  CHECK_THROWS_WITH(y.read(), "decoder: the custom op median failed: no");
  CHECK_THROWS_WITH(index_select(x, 0, vector({2}, DType::i64)).read(), Catch::StartsWith("decoder: gather"));
}

}  // namespace
}  // namespace frit::test
