#include <iostream>
#include <set>
#include <thread>

#include "tests/harness/child.h"
#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

using Catch::Contains;
using Names = std::vector<std::string>;

Tensor layers(const Tensor& x) {
  Tensor y = x;
  for (const char* name : {"attn", "mlp", "head"}) {
    const auto scope = module_scope(name);
    const auto inner = nvtx_range("mlp");  // A range is no module.
    y = balance(y, 4);
  }
  return y;
}

Stats run_layers(int times) {
  const Tensor x = grid();
  Tensor y;
  const Stats counts = repeat_synced(times, [&] { y = layers(x); });
  CHECK(values(y) == values(balance(x, 12)));
  return counts;
}

}  // namespace

TEST_CASE("the module names of a graph config", "[graphs]") {
  GraphConfig config = {.modules = {"mlp", "full", "attn", "fully_connected"},
                        .scope = {"attn", "full_iteration", "moe"}};
  CHECK(graph_module_names(config) == Names{"mlp", "attn", "fully_connected", "moe"});
  CHECK(has_graph_module(config, "mlp"));
  CHECK(has_graph_module(config, "moe"));
  CHECK_FALSE(has_graph_module(config, "head"));

  config.mode = GraphMode::none;
  set_graph_modules(config, " attn, mlp ,,");
  CHECK(config == GraphConfig{.mode = GraphMode::none, .modules = {"attn", "mlp"}});
  config.scope = {"old"};
  set_graph_modules(config, {"a", "b"});
  CHECK(config == GraphConfig{.mode = GraphMode::none, .modules = {"a", "b"}});
  config.scope = {"old"};
  clear_graph_modules(config);
  CHECK(config == GraphConfig{.mode = GraphMode::none});
}

TEST_CASE("a graph config is full-iteration by its mode or by a name", "[graphs]") {
  GraphConfig config = {.modules = {"attn"}, .scope = {"mlp"}};
  CHECK(uses_local_graph_manager(config));
  CHECK_FALSE(is_full_iteration_graph(config));
  set_full_iteration_graph(config);
  CHECK(config == GraphConfig{.mode = GraphMode::full_iteration});

  for (const GraphConfig& full :
       {config, GraphConfig{.modules = {"full_iteration"}}, GraphConfig{.scope = {"full_iteration"}}}) {
    CHECK(is_full_iteration_graph(full));
    CHECK_FALSE(uses_local_graph_manager(full));
  }
  const GraphConfig off = {.mode = GraphMode::none, .modules = {"full_iteration"}};
  CHECK_FALSE(is_full_iteration_graph(off));
  CHECK_FALSE(uses_local_graph_manager(off));
  CHECK_THROWS_WITH(set_graph_config({.max_graphs = -1}), Contains("-1 graphs"));
}

TEST_CASE("mode none captures nothing", "[device][graphs]") {
  const PolicyGuard policy({.mode = GraphMode::none});
  const Stats counts = run_layers(6);
  CHECK(counts.graph_captures == 0);
  CHECK(counts.graph_replays == 0);
  CHECK(counts.kernels_launched == 6 * 12);
}

TEST_CASE("mode local captures a segment at its third run", "[device][graphs]") {
  const PolicyGuard policy({});
  CHECK(run_layers(1).graph_captures == 0);
  client().clear_caches();
  const Stats counts = run_layers(6);
  CHECK(counts.graph_captures == 1);
  CHECK(counts.graph_replays == 4);
  CHECK(counts.kernels_launched == 6 * 12);
  CHECK(graph_cache_stats(device()).graphs == 1);
  set_graph_config({.mode = GraphMode::none});
  CHECK(graph_cache_stats(device()).graphs == 0);
}

TEST_CASE("module names limit capture to their scopes", "[device][graphs]") {
  const auto captured = [](const GraphConfig& config) {
    const PolicyGuard policy(config);
    const Stats counts = run_layers(4);
    CHECK(counts.graph_replays == 2 * counts.graph_captures);
    return graph_cache_stats(device());
  };
  const GraphCacheStats one = captured({.modules = {"mlp"}});
  CHECK(one.graphs == 1);
  CHECK(captured({.modules = {"attn"}, .scope = {"head"}}).graphs == 2);
  CHECK(captured({.modules = {"moe"}}).graphs == 0);
  const GraphCacheStats neighbours = captured({.modules = {"attn", "mlp"}});
  CHECK(neighbours.graphs == 1);
  CHECK(neighbours.bytes > 3 * one.bytes / 2);
}

TEST_CASE("mode full_iteration makes each iteration one graph", "[device][graphs]") {
  const auto train = [](const GraphConfig& config, Stats& counts) {
    const PolicyGuard policy(config);
    const StreamGuard guard(Stream::named("iterations"));
    Trainer trainer;
    std::vector<Tensor> losses;
    counts = count([&] {
      mark_iteration();
      for (int iteration = 0; iteration < 8; ++iteration) {
        losses.push_back(trainer.step());
        if (iteration == 4) assign(trainer.w1, trainer.w1 * 0.5);
        mark_iteration();
      }
      return losses;
    });
    return values(stack(losses));
  };
  Stats plain;
  Stats whole;
  const Values losses = train({.mode = GraphMode::none}, plain);
  CHECK(train({.mode = GraphMode::full_iteration}, whole) == losses);
  CHECK(whole.graph_captures == 2);
  CHECK(whole.graph_replays == 8);
  CHECK(whole.kernels_launched == plain.kernels_launched);
}

TEST_CASE("an iteration is not cut at the bound on ops", "[device][graphs]") {
  const PolicyGuard policy({.scope = {"full_iteration"}});
  const StreamGuard guard(Stream::named("iterations"));
  Tensor x = vector({0});
  client().sync();
  const auto iterate = [&](int ops) {
    return count([&] {
      mark_iteration();
      for (int i = 0; i < ops; ++i) static_cast<void>(x + 1);
      x = x + 1;
      mark_iteration();
      return std::vector<Tensor>();
    });
  };
  CHECK(iterate(5000).graph_replays == 1);
  CHECK(iterate(70'000).plan_misses == 2);  // A window numbers its storages in 16 bits.
  CHECK(values(x) == Values{2});
}

TEST_CASE("the graph cache is bounded in count and in bytes", "[device][graphs]") {
  const Tensor x = grid();
  const auto fill = [&](const GraphConfig& config) {
    const PolicyGuard policy(config);
    Tensor y;
    for (int steps = 2; steps < 8; ++steps) {
      CHECK(repeat_synced(3, [&] { y = balance(x, steps); }).graph_captures <= 1);
    }
    return graph_cache_stats(device());
  };
  const GraphCacheStats all = fill({});
  CHECK(all.graphs == 6);
  CHECK(fill({.max_graphs = 2}).graphs == 2);
  CHECK(fill({.max_graphs = 0}).graphs == 0);
  const GraphCacheStats half = fill({.max_bytes = all.bytes / 2});
  CHECK(half.graphs == 2);
  CHECK(half.bytes <= all.bytes / 2);
}

TEST_CASE("a failed automatic capture runs the work once and leaks nothing", "[device][graphs][faults]") {
  const FailureSite step = GENERATE(from_range(capture_steps));
  const PolicyGuard policy({.mode = GENERATE(GraphMode::local, GraphMode::full_iteration)});
  const StreamGuard guard(Stream::named("iterations"));
  const Tensor x = grid();
  const Tensor counter = vector({0, 0, 0, 0, 0, 0});
  const auto add_one = [&] {
    mark_iteration();
    increment(counter, x);
  };
  const std::int64_t bytes = allocator_stats(device()).bytes_in_use;
  client().clear_caches();
  {
    const auto injection = fail_captures_at(step);
    const Stats counts = repeat_synced(10, add_one);
    CHECK(injection.count() >= 2);
    CHECK(counts.graph_captures + counts.graph_replays == 0);
  }
  CHECK(values(counter) == Values(6, 10));
  CHECK(allocator_stats(device()).bytes_in_use == bytes);
  CHECK(graph_cache_stats(device()).bytes == 0);

  CHECK(repeat_synced(10, add_one).graph_captures == 1);
  CHECK(values(counter) == Values(6, 20));
}

TEST_CASE("a strict policy makes a failed capture an error", "[device][graphs][faults]") {
  const PolicyGuard policy({.strict = true});
  const Tensor x = grid();
  const auto injection = fail_captures_at(FailureSite::capture_end);
  const auto run = [&] {
    const Tensor y = balance(x, 2);
    return values(y);
  };
  CHECK(run() == run());
  CHECK_THROWS_WITH(run(), Contains("could not be captured") && Contains("the end of a capture"));
}

TEST_CASE("automatic replays draw what direct launches draw", "[device][graphs][faults]") {
  const auto draw = [](GraphMode mode, std::int64_t replays) {
    const PolicyGuard policy({.mode = mode});
    Generator generator = {.seed = 3};
    std::set<Values> draws;
    const Stats counts = repeat_synced(12, [&] {
      const Tensor y = balance(uniform(generator, {8, 8}, DType::f32, device()), 2);
      draws.insert(values(y));
    });
    CHECK(counts.graph_replays == replays);
    return draws;
  };
  const std::set<Values> replayed = draw(GraphMode::local, 10);
  CHECK(replayed.size() == 12);
  CHECK(replayed == draw(GraphMode::none, 0));
}

TEST_CASE("a graph keeps no stale pointers, beside a thread that allocates", "[device][graphs][faults]") {
  const PolicyGuard policy({});
  const Tensor x = grid(20);
  const auto total = [&] {
    const Tensor y = sum(balance(x, 4) * x);
    return values(y);
  };
  const Values expected = total();
  bool other_is_right = true;
  std::jthread other([&] {
    for (int i = 0; i < 30; ++i) {
      const Tensor filled = full({400}, i, DType::f32, device());
      other_is_right = other_is_right && values(filled) == Values(400, i);
      client().sync();
    }
  });
  std::vector<Tensor> newer;
  for (int i = 0; i < 8; ++i) {
    CHECK(total() == expected);
    trim_memory(device());
    newer.push_back(full({20, 20}, i, DType::f32, device()));
    client().sync();
  }
  other.join();
  CHECK(other_is_right);
  CHECK(graph_cache_stats(device()).graphs == 1);
  for (int i = 0; i < 8; ++i) CHECK(values(newer[i]) == Values(400, i));
}

TEST_CASE("child: layers", "[.child]") {
  std::cout << "captures: " << run_layers(4).graph_captures << ", strict: " << graph_config().strict << '\n';
}

TEST_CASE("the environment sets the policy", "[device][graphs][settings]") {
  const auto output = [](const std::vector<std::string>& environment) {
    return run_child("child: layers", environment).output;
  };
  CHECK_THAT(output({"FRIT_GRAPHS= None", "FRIT_GRAPH_STRICT=1"}), Contains("captures: 0, strict: 1"));
  CHECK_THAT(output({"FRIT_GRAPH_MODULES=attn, head"}), Contains("captures: 2, strict: 0"));
  CHECK_THAT(output({"FRIT_GRAPHS=all"}),
             Contains("FRIT_GRAPHS: 'all' is not valid; use one of none, local, full_iteration"));
}

}  // namespace frit::test
