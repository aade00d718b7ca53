#include <set>
#include <thread>

#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

using Catch::Contains;

std::unique_ptr<AcceleratorGraphBackend> backend() { return get_accelerator_graph_backend(device()); }

std::int64_t bytes_in_use() {
  client().sync_all();
  return backend()->memory_allocated();
}

}  // namespace

TEST_CASE("each kind of device has its graph back end", "[graphs]") {
  const auto cuda = get_accelerator_graph_backend({DeviceType::cuda, 4096});
  const auto xpu = get_accelerator_graph_backend({DeviceType::xpu, 4096});
  CHECK(dynamic_cast<CPUGraphBackend*>(get_accelerator_graph_backend(Device::cpu()).get()) != nullptr);
  CHECK(dynamic_cast<CUDAGraphBackend*>(cuda.get()) != nullptr);
  CHECK(dynamic_cast<XPUGraphBackend*>(xpu.get()) != nullptr);
  CHECK(dynamic_cast<ROCmGraphBackend*>(get_accelerator_graph_backend(Device::rocm()).get()) != nullptr);
  CHECK(dynamic_cast<XPUGraphPool*>(xpu->create_pool().get()) != nullptr);
  CHECK(dynamic_cast<XPUGraphPool*>(cuda->create_pool().get()) == nullptr);
  CHECK_FALSE(cuda->is_available());
  CHECK_FALSE(xpu->is_available());

  const CPUGraphBackend cpu;
  CHECK_THROWS_WITH(cpu.capture(cuda->create_graph()), Contains("the graph is for cuda:4096, not cpu:0"));
  CHECK_THROWS_WITH(cpu.capture(cpu.create_graph(), xpu->graph_pool_handle()),
                    Contains("the pool is for xpu:4096"));
}

TEST_CASE("a graph back end has its device's streams and memory", "[device][graphs]") {
  const auto graphs = backend();
  CHECK(graphs->device_type() == device().type);
  CHECK(graphs->is_available());
  CHECK_THROWS_AS(graphs->set_device(4096), DeviceError);
  graphs->set_device(device().index);
  CHECK(graphs->device() == device());

  const Stream before = graphs->current_stream();
  const Stream side = graphs->new_stream();
  CHECK(side != before);
  CHECK(side != graphs->new_stream());
  const std::int64_t bytes = bytes_in_use();
  Tensor x;
  {
    const auto context = graphs->stream_context(side);
    CHECK(graphs->current_stream() == side);
    x = ones({1024}, DType::f32, device());
  }
  CHECK(graphs->current_stream() == before);
  graphs->synchronize();
  CHECK(graphs->memory_allocated() == bytes + 4096);
}

TEST_CASE("a capture runs nothing, and a replay reads the inputs as they are", "[device][graphs]") {
  const PolicyGuard policy({.mode = GENERATE(GraphMode::none, GraphMode::local)});
  const ModeGuard mode(GENERATE(ExecutionMode::fused, ExecutionMode::op_by_op, ExecutionMode::reference));
  const std::int64_t graphs = client().execution_mode() == ExecutionMode::reference ? 0 : 1;
  const Tensor x = grid();
  const auto program = [&] { return concatenate({balance(x, 3), x + vector({1, 2, 3, 4, 5, 6})}); };
  Tensor y;
  std::optional<CapturedGraph> graph;
  const Stats recording = count([&] {
    graph = captured([&] {
      y = program();
      client().flush_queue();
    });
    return std::vector<Tensor>();
  });
  CHECK(recording.ops + recording.kernels_launched == 0);
  CHECK(recording.graph_captures == graphs);
  CHECK_THROWS_WITH(y.read(), Contains("has not been replayed"));

  for (int i = 0; i < 3; ++i) {
    assign(x, x * x / 7 + 1);
    const Stats replay = repeat_synced(1, [&] { graph.value().replay(); });
    CHECK(replay.graph_replays == graphs);
    CHECK(values(y) == values(program()));
  }
}

TEST_CASE("a captured training step replays with fresh random numbers", "[device][graphs][faults]") {
  Trainer direct;
  Trainer replayed;
  Tensor loss;
  const CapturedGraph graph = captured([&] { loss = replayed.step(); });
  CHECK(replayed.generator.counter == direct.generator.counter);
  const void* address = nullptr;
  std::set<Values> losses;
  for (int step = 0; step < 10; ++step) {
    if (step == 5) direct.generator = replayed.generator = {.seed = 11};
    graph.replay(step % 3 == 0 ? Stream::named("other") : Stream::current());
    const Tensor expected = direct.step();
    CHECK(relative_error(loss.read(), expected.read()) < 1e-6);
    losses.insert(values(loss));
    const void* resolved = client().resolve_tensor_float(loss).buffer;
    CHECK(std::exchange(address, resolved) == (step == 0 ? nullptr : resolved));
  }
  CHECK(losses.size() == 10);
  CHECK(replayed.generator.counter == direct.generator.counter);
  CHECK(relative_error(replayed.w1.read(), direct.w1.read()) < 1e-6);
}

TEST_CASE("a graph goes on drawing after its generator has gone", "[graphs]") {
  Generator direct = {.seed = 5, .counter = 9};
  std::array<Tensor, 2> draws;
  const CPUGraphBackend cpu;
  const CapturedGraph graph = cpu.create_graph();
  {
    const auto capture = cpu.capture(graph);
    Generator generator = direct;
    for (Tensor& draw : draws) draw = normal(generator, {64}, DType::f64);
  }
  for (int replay = 0; replay < 3; ++replay) {
    graph.replay();
    for (const Tensor& draw : draws) CHECK(values(draw) == values(normal(direct, {64}, DType::f64)));
  }
}

TEST_CASE("a graph holds its inputs until it is reset", "[device][graphs]") {
  const std::int64_t bytes = bytes_in_use();
  const Tensor counter = vector({0, 0, 0, 0, 0, 0});
  const CapturedGraph graph = captured([&, x = grid()] { increment(counter, x); });
  CHECK(graph.pool().has_value());
  CHECK(graph.native_graphs().size() == (device().type == DeviceType::cpu ? 0 : 1));
  CHECK_THROWS_WITH(backend()->capture(graph), Contains("reset it first"));
  for (int i = 0; i < 20; ++i) graph.replay();
  graph.reset();
  CHECK(values(counter) == Values(6, 20));
  CHECK(bytes_in_use() == bytes + 256);
  CHECK_FALSE(graph.pool().has_value());
  CHECK_THROWS_WITH(graph.replay(), Contains("holds no ops"));
  CHECK_THROWS_WITH(backend()->create_graph().native_graphs(), Contains("keep_graph"));

  backend()->capture(graph).end();
  CHECK(repeat_synced(1, [&] { graph.replay(); }).kernels_launched == 0);
}

TEST_CASE("graphs that share a pool share their scratch", "[device][graphs]") {
  const Tensor x = grid(64);
  const auto bytes_of_four = [&](const std::optional<GraphPoolHandle>& pool) {
    const std::int64_t before = bytes_in_use();
    std::vector<CapturedGraph> graphs;
    std::array<Tensor, 4> sums;
    for (int i = 0; i < 4; ++i)
      graphs.push_back(captured([&] { sums[i] = sum(balance(x + i, 4) * x, 0); }, pool));
    for (const int i : {2, 0, 3, 1}) graphs[i].replay(Stream::named(i % 2 == 0 ? "even" : "odd"));
    const std::int64_t bytes = bytes_in_use() - before;
    for (int i = 0; i < 4; ++i)
      CHECK(relative_error(sums[i].read(), sum(balance(x + i, 4) * x, 0).read()) < 1e-6);
    CHECK(graphs[0].pool().value().bytes() >= 64 * 64 * 4);
    CHECK((graphs[0].pool() == graphs[3].pool()) == pool.has_value());
    return bytes - (4 * 256);  // but for the sums
  };
  const GraphPoolHandle pool = backend()->graph_pool_handle();
  CHECK(4 * bytes_of_four(pool) == bytes_of_four(std::nullopt));
  CHECK(pool.bytes() == 0);
}

TEST_CASE("a captured stream refuses to wait, and other streams go on", "[device][graphs][faults]") {
  const auto graphs = backend();
  const Tensor x = vector({1, 2});
  const CapturedGraph other = captured([] {});
  const CapturedGraph graph = graphs->create_graph();
  const Stream side = graphs->new_stream();
  GraphCapture capture = graphs->capture(graph, std::nullopt, side);
  CHECK(graphs->current_stream() == side);
  CHECK(graphs->is_current_stream_capturing());
  const Tensor y = x + 1;
  const auto refusal = Contains("'" + side.name() + "' is being captured");
  CHECK_THROWS_WITH(y.read(), refusal);
  CHECK_THROWS_WITH(client().read_tensor_float(x), refusal);
  CHECK_THROWS_WITH(client().resolve_tensor_float(x), refusal);
  CHECK_THROWS_WITH(client().sync(), refusal);
  CHECK_THROWS_WITH(graphs->synchronize(), refusal);
  CHECK_THROWS_WITH(other.replay(), refusal);
  CHECK_THROWS_WITH(graphs->capture(graphs->create_graph()), refusal);
  CHECK_THROWS_WITH(graph.replay(), Contains("has not ended"));

  bool is_capturing = true;
  Values seen;
  std::jthread([&] {
    is_capturing = graphs->is_current_stream_capturing();
    assign(x, x * 10);
    client().sync_all();
    seen = values(x);
  }).join();
  CHECK_FALSE(is_capturing);
  CHECK(seen == Values{10, 20});

  const Tensor z = y * x;
  capture.end();
  CHECK_FALSE(graphs->is_current_stream_capturing());
  graph.replay();
  CHECK(values(z) == Values{110, 420});
}

TEST_CASE("a custom op cuts a graph, and runs in each replay", "[device][graphs]") {
  const Tensor x = grid();
  int calls = 0;
  Tensor y;
  const CapturedGraph graph = captured([&] {
    const Tensor middle = balance(x, 2);
    client().register_op(Stream::current(), {"count", {middle}, {}},
                         [&](const OperationContext&) { ++calls; });
    y = balance(middle, 2);
  });
  CHECK(calls == 0);
  CHECK(repeat_synced(3, [&] { graph.replay(); }).graph_replays == 6);
  CHECK(calls == 3);
  CHECK(relative_error(y.read(), balance(x, 4).read()) < 1e-6);
}

TEST_CASE("a replay's errors belong to its tensors, until the next replay", "[device][graphs][faults]") {
  const Tensor table = vector({5, 6, 7});
  const Tensor index = from_host(std::vector<std::int64_t>{9}, {1}, device());
  const Tensor offset = vector({1});
  Tensor picked;
  Tensor shifted;
  const CapturedGraph graph = captured([&] {
    picked = gather(table, 0, index) * 2;
    shifted = table + offset;
  });
  graph.replay();
  CHECK_THROWS_WITH(picked.read(), Contains("index 9 is out of range"));
  CHECK(values(shifted) == Values{6, 7, 8});

  assign(offset, gather(table, 0, index));
  assign(index, 2);
  graph.replay();
  CHECK(values(picked) == Values{14});
  CHECK_THROWS_WITH(shifted.read(), Contains("index 9 is out of range"));

  assign(offset, 2);
  graph.replay();
  CHECK(values(shifted) == Values{7, 8, 9});
}

TEST_CASE("a graph that cannot be built replays its kernels one by one", "[device][graphs][faults]") {
  const FailureSite step = GENERATE(from_range(capture_steps));
  const Tensor x = grid();
  const Tensor counter = vector({0, 0, 0, 0, 0, 0});
  const std::int64_t bytes = bytes_in_use();
  const auto add_one = [&] { increment(counter, x); };
  {
    const auto injection = fail_captures_at(step);
    const CapturedGraph graph = captured(add_one);
    CHECK(repeat_synced(10, [&] { graph.replay(); }).graph_replays == 0);
    CHECK(injection.count() >= 2);
  }
  CHECK(values(counter) == Values(6, 10));
  CHECK(bytes_in_use() == bytes);
  const CapturedGraph graph = captured(add_one);
  CHECK(repeat_synced(1, [&] { graph.replay(); }).graph_replays == 1);
  CHECK(values(counter) == Values(6, 11));
}

TEST_CASE("after a failed capture, all is as before", "[device][graphs][faults]") {
  const PolicyGuard policy({.strict = true});
  const auto graphs = backend();
  const Tensor x = grid();
  const Tensor counter = vector({0, 0, 0, 0, 0, 0});
  const Stream before = Stream::current();
  const Stream side = graphs->new_stream();
  const GraphPoolHandle pool = graphs->graph_pool_handle();
  const CapturedGraph graph = graphs->create_graph();
  const std::int64_t bytes = bytes_in_use();
  const auto attempt = [&](const std::function<void()>& then) {
    const auto capture = graphs->capture(graph, pool, side);
    increment(counter, x);
    then();
  };

  SECTION("an exception") {
    CHECK_THROWS_AS(attempt([&] { counter.read(); }), CallError);
  }
  SECTION("a recovery") {
    attempt([&] {
      graphs->recover_failed_capture(graphs->graph_pool_handle(), side);
      CHECK(graphs->is_current_stream_capturing());
      graphs->recover_failed_capture(pool, side);
      CHECK(Stream::current() == before);
    });
  }
  SECTION("the device") {
    const auto injection = fail_captures_at(GENERATE(from_range(capture_steps)));
    CHECK_THROWS_WITH(attempt([] {}), Contains("could not be captured"));
  }
  graphs->recover_failed_capture(pool, side);
  CHECK(Stream::current() == before);
  CHECK_THROWS_WITH(graph.replay(), Contains("its capture failed"));
  graph.reset();
  CHECK(values(balance(x, 3)).size() == 36);
  CHECK(pool.bytes() == 0);
  CHECK(bytes_in_use() == bytes);
  CHECK(values(counter) == Values(6, 0));

  attempt([] {});
  graph.replay();
  CHECK(values(counter) == Values(6, 1));
}

TEST_CASE("only an XPU pool keeps a failed graph, and with it the memory", "[device][graphs]") {
  const PolicyGuard policy({.strict = true});
  const Tensor x = grid();
  const Tensor counter = vector({0, 0, 0, 0, 0, 0});
  const auto bytes_after_failure = [&](AcceleratorGraphPool& pool) {
    {
      const auto injection = fail_captures_at(FailureSite::capture_instantiate);
      const CapturedGraph graph = backend()->create_graph();
      GraphCapture capture = backend()->capture(graph, pool.handle());
      increment(counter, x);
      CHECK_THROWS_AS(capture.end(), DeviceError);
      pool.on_failure(graph);
    }
    return pool.handle().bytes();
  };
  AcceleratorGraphPool plain(backend()->graph_pool_handle());
  XPUGraphPool keeping(backend()->graph_pool_handle());
  CHECK(bytes_after_failure(plain) == 0);
  CHECK(bytes_after_failure(keeping) > 0);
  keeping.on_success();
  CHECK(keeping.handle().bytes() == 0);
}

}  // namespace frit::test
