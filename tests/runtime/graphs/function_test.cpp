#include <future>

#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

Tensors affine(const Tensors& inputs) { return {(inputs[0] * 2) + inputs[1], sum(inputs[0], 0)}; }

TEST_CASE("a recorded function runs on other inputs, to fresh outputs", "[device][function]") {
  int bodies = 0;
  const Tensor example = empty({2, 2}, DType::f32, device());
  client().sync();
  const std::int64_t before = ops_run();
  const RecordedFunction function({example, example},
                                  [&](const Tensors& inputs) { return ++bodies, affine(inputs); });
  client().sync();
  CHECK(ops_run() == before);

  const Tensor a = counting({2, 2});
  const Tensors first = function({a, tensor({10, 10, 10, 10}, {2, 2})});
  Tensors second;
  const Stats again = count([&] { return second = function({tensor({1, 1, 1, 1}, {2, 2}), a}); });
  CHECK(bodies == 1);
  CHECK(values(first[0]) == Values{10, 12, 14, 16});
  CHECK(values(first[1]) == Values{2, 4});
  CHECK(values(second[0]) == Values{2, 3, 4, 5});
  CHECK(values(function({a, a})[0]) == Values{0, 3, 6, 9});
  CHECK(again.ops == 3);
  CHECK(count([&] { return function({sample({2, 2}), sample({2, 2})}); }).plan_misses == 0);
}

TEST_CASE("a recorded function says what it changes", "[device][function]") {
  const Tensor example = empty({2}, DType::f32, device());
  Generator generator = {.seed = 1};
  const RecordedFunction function({example, example}, [&](const Tensors& inputs) {
    inputs[1] += inputs[0] * uniform(generator, {2}, DType::f32, device());
    return Tensors();
  });
  CHECK_FALSE(function.writes(0));
  CHECK(function.writes(1));
  CHECK(function.draws());
  CHECK_FALSE(RecordedFunction({example, example}, affine).draws());
  CHECK_REJECTS(function.writes(2), "writes: the recorded function has no input 2, since it takes 2");
}

TEST_CASE("polling ends for the result of a slight call", "[device][function]") {
  const Tensor x = counting({2, 2});
  const RecordedFunction function({x, x}, affine);
  client().sync();
  const Tensor y = function({x, x})[0];
  while (!y.is_ready()) std::this_thread::yield();
  CHECK(values(y) == Values{0, 3, 6, 9});
}

TEST_CASE("a recorded function takes any view, and writes to it", "[device][function]") {
  const auto body = [](const Tensors& inputs) {
    const Tensor bits = bit_cast(contiguous(inputs[0]), DType::i64) + 0;
    inputs[0] += inputs[1];
    return Tensors{select(inputs[0], 0, 1), bits, inputs[1] * 1};
  };
  const std::vector<std::function<Tensor(const Tensor&)>> views = {
      [](const Tensor& x) { return as_strided(x, {3, 2}, {2, 1}, 4); },
      [](const Tensor& x) { return as_strided(x, {3, 2}, {1, 3}, 2); },
      [](const Tensor& x) { return as_strided(x, {3, 2}, {-4, 1}, 9); }};
  for (const auto& example : views) {
    const RecordedFunction function({example(counting({12})), counting({2})}, body);
    for (const auto& view : views) {
      const auto run = [&](const RecordedFunction::Body& call) {
        const Tensor whole = counting({12});
        const Tensors outputs = call({view(whole), slice(counting({5}), 0, 3)});
        return text(outputs[0]) + text(outputs[1]) + text(outputs[2]) + text(whole);
      };
      CHECK(run(function) == run(body));
    }
  }
  const RecordedFunction as_bits({counting({2})},
                                 [](const Tensors& x) { return Tensors{bit_cast(x[0], DType::i64) + 0}; });
  CHECK(text(as_bits({slice(counting({3}), 0, 1)})[0]) == text(bit_cast(vector({1, 2}), DType::i64)));
}

TEST_CASE("a recorded step trains as the ops themselves do", "[device][function]") {
  Trainer plain;
  Trainer recorded;
  const DeviceGuard guard(device());
  const RecordedFunction step({}, [&](const Tensors&) { return Tensors{recorded.step()}; });
  const RecordedFunction two_steps({}, [&](const Tensors&) { return step({}), step({}); });
  const CapturedGraph graph = captured([&] { step({}); });
  const Tensors losses = {step({})[0], two_steps({})[0], two_steps({})[0]};
  graph.replay();
  Values expected;
  for (int i = 0; i < 6; ++i) expected.push_back(values(plain.step())[0]);
  for (int i = 0; i < 3; ++i) CHECK(values(losses[i])[0] == Approx(expected[std::size_t{2} * i]));
  CHECK(relative_error(recorded.w1.read(), plain.w1.read()) < tolerance_for(DType::f32));
  CHECK(recorded.generator.counter == plain.generator.counter);
}

TEST_CASE("a recorded function starts each call from its uploads, and overwrites what it let out",
          "[device][function]") {
  Tensor kept;
  const RecordedFunction function({counting({2})}, [&](const Tensors& inputs) {
    const Tensor total = vector({10, 20});
    total += inputs[0];
    kept = concatenate({inputs[0], inputs[0]});
    return Tensors{total, vector({7}), Tensor(), inputs[0]};
  });
  CHECK_THROWS_AS(kept.read(), ExecutionError);
  const Tensor input = vector({1, 2});
  const Tensors first = function({input});
  first[1] += 1;
  const Tensors second = function({vector({3, 4})});
  CHECK(values(first[0]) == Values{11, 22});
  CHECK(values(second[0]) == Values{13, 24});
  CHECK(values(second[1]) == Values{7});
  CHECK_FALSE(second[2].defined());
  CHECK(first[3].handle() == input.handle());
  CHECK(values(kept) == Values{3, 4, 3, 4});
}

TEST_CASE("a recorded function calls its custom ops on each call's tensors, and keeps none",
          "[device][function]") {
  std::vector<const void*> seen;
  const RecordedFunction function({counting({2})}, [&](const Tensors& inputs) {
    const Tensor doubled = inputs[0] * 2;
    client().register_op(
        Stream::current(), {"look", {inputs[0], doubled}},
        [&](const OperationContext& context) { seen.push_back(context.reads[0].data<float>()); });
    return Tensors{doubled + 1};
  });
  const Tensor a = vector({1, 2});
  const Tensor b = vector({0, 5, 6});
  client().sync();
  const std::int64_t bytes = allocator_stats(device()).bytes_in_use;
  CHECK(values(function({a})[0]) == Values{3, 5});
  CHECK(values(function({slice(b, 0, 1)})[0]) == Values{11, 13});
  client().sync();
  CHECK(allocator_stats(device()).bytes_in_use == bytes);
  REQUIRE(seen.size() == 2);
  CHECK(seen[0] == client().resolve_tensor_float(a).buffer);
}

TEST_CASE("threads call one recorded function at once", "[device][function]") {
  const RecordedFunction function({counting({2}), counting({2})}, affine);
  const auto work = [&](double step) {
    Tensor x = vector({0, 0});
    for (int i = 0; i < 20; ++i) x = function({vector({step, step}), x})[0];
    return values(x)[0];
  };
  std::future<double> other = std::async(std::launch::async, work, 3);
  CHECK(work(1) == 40);
  CHECK(other.get() == 120);
}

TEST_CASE("a recorded function names what is wrong, and a failure belongs to one call",
          "[device][function]") {
  const Tensor table = vector({5, 6});
  const Tensor index = vector({1}, DType::i64);
  const RecordedFunction pick(
      {index}, [&](const Tensors& inputs) { return Tensors{index_select(table, 0, inputs[0])}; });
  CHECK_REJECTS(pick({}), "the recorded function takes 1 inputs, not 0");
  CHECK_REJECTS(pick({table}), "input 0 of the recorded function must be i64[1], not f32[2]");
  CHECK_REJECTS(pick({Tensor()}), "input 0 of the recorded function must be i64[1], not an undefined tensor");
  const Tensor failed = pick({vector({2}, DType::i64)})[0];
  CHECK(values(pick({index})[0]) == Values{6});
  CHECK_THROWS_WITH(failed.read(), Catch::Contains("index 2 is out of range"));

  const RecordedFunction increase({table}, [](const Tensors& inputs) { return inputs[0] += 1, Tensors(); });
  CHECK_REJECTS(increase({expand(vector({1}), {2})}),
                "input 0 of the recorded function is written, but overlaps itself");
  CHECK_THROWS_AS(RecordedFunction({table}, [](const Tensors& inputs) { return inputs[0].read(), inputs; }),
                  CallError);
  CHECK(values(table + 1) == Values{6, 7});
}

TEST_CASE("queued ops, graphs and functions are explained without being run", "[device][function]") {
  const Tensor x = grid();
  const Tensor counter = vector(Values(6, 0));
  const auto flops = [](const std::vector<PlanExplanation>& plans) {
    REQUIRE(plans.size() == 1);
    return std::pair(plans[0].kernels.size(), plans[0].cost.flops);
  };
  const CapturedGraph graph = captured([&] { increment(counter, x); });
  const RecordedFunction function(
      {x}, [&](const Tensors& inputs) { return increment(counter, inputs[0]), Tensors(); });
  client().sync();
  client().clear_caches();
  const Stats before = stats(device());
  CHECK(explain_queued(device()).empty());
  increment(counter, x);
  const std::vector<PlanExplanation> queued = explain_queued(device());
  CHECK(flops(graph.explain()) == flops(queued));
  CHECK(flops(function.explain()) == flops(queued));
  CHECK(stats(device()).ops == before.ops);
  CHECK(stats(device()).compiles == before.compiles);
  CHECK(queued[0].cost.optimal_seconds > 0);
  CHECK(queued[0].cost.measured_seconds == 0);
  CHECK(values(counter) == Values(6, 1));
  CHECK(flops(explain(device(), [&] { increment(counter, x); })) == flops(queued));
}

}  // namespace
}  // namespace frit::test
