// Groups whose ranks are all in this process, so that a test decides who comes when.

#include <random>
#include <thread>

#include "tests/cuda/driver_calls.h"
#include "tests/distributed/ranks.h"
#include "tests/harness/child.h"

namespace frit::test {
namespace {

using Catch::Contains;
using namespace std::chrono_literals;

CollectiveGroup two_ranks() {
  return client().ensure_collective_init({local_devices()[0], local_devices()[1]});
}

TEST_CASE("every caller gets the same group, and a bad list is refused", "[.one-process]") {
  const std::vector<Device> devices = local_devices();
  const CollectiveGroup ranks = GlobalFusionClient(devices.back()).ensure_collective_init(devices);
  CHECK(ranks == client().ensure_collective_init(devices));
  CHECK(ranks.size() == std::ssize(devices));
  CHECK(ranks.rank_of(devices[1]) == 1);

  const GlobalFusionClient cpu(Device::cpu());
  CHECK_REJECTS(cpu.ensure_collective_init({}),
                "ensure_collective_init: the client's device cpu:0 is not in []");
  CHECK_REJECTS(cpu.ensure_collective_init({Device::cpu(), Device::cpu()}),
                "ensure_collective_init: cpu:0 is twice in [cpu:0, cpu:0]");
  CHECK_THROWS_WITH(cpu.ensure_collective_init({Device::cpu(), Device::cpu(99)}),
                    Contains("there is no cpu:99"));
  CHECK_REJECTS(
      all_reduce(cpu.ensure_collective_init({Device::cpu()}), zeros({1}, DType::f32, Device::cpu(1))),
      "all_reduce: the group [cpu:0] has no rank on cpu:1 in this process");
  CHECK_REJECTS(CollectiveGroup::over_nccl(Device::cpu(), {}, 0, 1), "over_nccl: cpu:0 is not a CUDA device");
  CHECK_REJECTS(CollectiveGroup::over_nccl(Device::cuda(), {}, 2, 2),
                "over_nccl: a group of 2 has no rank 2");
}

TEST_CASE("four ranks hold 1 to 4, and one starts late, or never", "[.one-process][faults]") {
  std::vector<Device> devices = local_devices();
  while (devices.size() < 4) devices.push_back(Device::cpu(static_cast<int>(devices.size())));
  const auto rank_with = [&](int rank, Timeout delay) {
    return std::async(std::launch::async, [=] {
      std::this_thread::sleep_for(delay);
      const CollectiveGroup ranks = GlobalFusionClient(devices[rank]).ensure_collective_init(devices);
      return values(all_reduce(ranks, tensor_on(devices[rank], {rank + 1.}, {1})));
    });
  };
  std::array late = {rank_with(0, 0s), rank_with(1, 0s), rank_with(2, 100ms), rank_with(3, 0s)};
  for (std::future<Values>& result : late) CHECK(result.get() == Values{10});

  const CollectiveGroup ranks = client().ensure_collective_init(devices);
  const auto queue = [&](int rank) { return all_reduce(ranks, tensor_on(devices[rank], {1}, {1})); };
  ranks.set_timeout(200ms);
  for (const Tensor& result : {queue(0), queue(1), queue(3)}) {
    CHECK_THROWS_WITH(result.read(), Catch::StartsWith("all_reduce in the group " + ranks.name() +
                                                       ": timed out after 0.2 s waiting for rank") &&
                                         Contains("2"));
  }
  CHECK_THROWS_WITH(queue(2).read(), Contains("timed out"));

  CHECK(client().ensure_collective_init(devices) != ranks);
  std::array again = {rank_with(0, 0s), rank_with(1, 0s), rank_with(2, 0s), rank_with(3, 0s)};
  for (std::future<Values>& result : again) CHECK(result.get() == Values{10});
}

TEST_CASE("ranks that disagree all get an error that says how", "[.one-process][faults]") {
  const CollectiveGroup ranks = two_ranks();
  const Tensor first = all_reduce(ranks, tensor_on(ranks.devices()[0], Values(6), {2, 3}));
  const auto check = [&](const Tensor& second, const std::string& call) {
    for (const Tensor& result : {first, second}) {
      CHECK_THROWS_WITH(
          result.read(),
          Contains(ranks.name() +
                   ": the ranks disagree: rank 0 called all_reduce(f32[2,3], sum), and rank 1 called " +
                   call));
    }
  };
  const Tensor x = tensor_on(ranks.devices()[1], Values(6), {2, 3});
  SECTION("shape") { check(all_reduce(ranks, transpose(x)), "all_reduce(f32[3,2], sum)"); }
  SECTION("dtype") { check(all_reduce(ranks, bit_cast(x, DType::i32)), "all_reduce(i32[2,3], sum)"); }
  SECTION("reduction") { check(all_reduce(ranks, x, Reduction::mean), "all_reduce(f32[2,3], mean)"); }
  SECTION("collective") { check(broadcast(ranks, x, 1), "broadcast(f32[2,3], root 1)"); }
}

TEST_CASE("a device works on while its collective waits for another rank", "[.one-process]") {
  const CollectiveGroup ranks = two_ranks();
  const Tensor x = counting({2});
  const Tensor total = all_reduce(ranks, x);
  const std::int64_t before = ops_run();
  const Tensor meanwhile = (x + 1) * 2;
  const Tensor both = total + meanwhile;
  CHECK(ops_run() == before + 2);
  CHECK(values(meanwhile) == Values{2, 4});

  std::future<HostData> result = client().read_tensor_float(both);
  client().sync(Stream::named("unrelated"));
  CHECK(result.wait_for(20ms) == std::future_status::timeout);
  all_reduce(ranks, tensor_on(ranks.devices()[1], {10, 10}, {2}));
  CHECK(to_doubles(result.get()) == Values{12, 15});
}

TEST_CASE("a rank's input may come out of a window that waits for the collective", "[.one-process]") {
  const CollectiveGroup ranks = two_ranks();
  const bool is_flushed = GENERATE(false, true);
  Tensor result;
  Tensor input;
  {
    const Tensor shared = counting({2}) + 1;
    result = all_reduce(ranks, shared) * shared;
    if (is_flushed) client().flush_queue();
    input = (shared * 10) + 1;
  }
  if (is_flushed) client().flush_queue();
  const Tensor other = all_reduce(ranks, to_device(input, ranks.devices()[1]));
  CHECK(values(result) == Values{12, 46});
  CHECK(values(other) == Values{12, 23});
}

TEST_CASE("a barrier ends when the last rank gets there", "[.one-process]") {
  const CollectiveGroup ranks = two_ranks();
  Gate gate(tensor_on(ranks.devices()[1], {1}, {1}));
  for (const Device device : ranks.devices()) barrier(ranks, device);
  std::future<void> passed = std::async(std::launch::async, [] { client().sync_collective(); });
  CHECK(passed.wait_for(50ms) == std::future_status::timeout);
  gate.open();
  passed.get();
}

TEST_CASE("CUDA ranks put a call's all-reduces in one NCCL group", "[.one-process]") {
  const CollectiveGroup ranks = two_ranks();
  check_driver_calls(&Counters::nccl_groups, ranks.devices()[1].type == DeviceType::cuda ? 1 : 0, [&] {
    for (int i = 0; i < 20; ++i) all_reduce(ranks, tensor_on(ranks.devices()[i % 2], {1}, {1}));
    CHECK_NOTHROW(client().sync());
  });
}

TEST_CASE("a captured stream refuses moves and collectives, and the group goes on", "[.one-process]") {
  const CollectiveGroup ranks = two_ranks();
  const Tensor x = counting({2});
  {
    const auto backend = get_accelerator_graph_backend(device());
    const GraphCapture capture = backend->capture(backend->create_graph());
    CHECK_THROWS_WITH(all_reduce(ranks, x), Contains("being captured"));
    CHECK_THROWS_WITH(to_device(x, ranks.devices()[1]), Contains("being captured"));
  }
  const auto results =
      on_each_rank(ranks, [&](Device device, int) { return all_reduce(ranks, to_device(x, device)); });
  CHECK(values(results[0]) == Values{0, 2});
}

// Each rank has the same program of ops, moves and collectives, and one thread advances them in a random
// order.
TEST_CASE("any interleaving of the ranks gives the same values", "[.one-process]") {
  const int seed = GENERATE(range(0, full() || device().type == DeviceType::cpu ? 12 : 1));
  CAPTURE(seed);
  const CollectiveGroup ranks = group();
  constexpr int registers = 4;
  constexpr int steps = 40;
  struct Step {
    unsigned kind, target, source;
  };
  std::minstd_rand random(seed + 1);
  std::vector<Step> program(steps);
  for (Step& step : program) {
    step = {static_cast<unsigned>(random() % 6), static_cast<unsigned>(random() % registers),
            static_cast<unsigned>(random() % registers)};
  }

  std::vector<std::array<std::int32_t, registers>> expected(ranks.size());
  std::vector<std::array<Tensor, registers>> tensors(ranks.size());
  std::vector<int> turns;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    for (int i = 0; i < registers; ++i) {
      expected[rank][i] = (10 * rank) + i;
      tensors[rank][i] = tensor_on(ranks.devices()[rank], {1. * expected[rank][i]}, {1}, DType::i32);
    }
    turns.insert(turns.end(), steps, rank);
  }
  for (const auto [kind, target, source] : program) {
    std::uint32_t total = 0;
    for (const auto& of_rank : expected) total += of_rank[source];
    for (auto& own : expected) {
      const std::array<std::uint32_t, 4> results = {total, 1U * own[target] + own[source], own[source] + 1U,
                                                    1U * own[source]};
      if (kind < results.size()) own[target] = static_cast<std::int32_t>(results[kind]);
    }
  }

  if (seed % 3 != 0) std::ranges::shuffle(turns, random);
  std::vector<int> next(ranks.size());
  for (const int rank : turns) {
    const auto [kind, target, source] = program[next[rank]++];
    const StreamGuard guard(Stream::named(random() % 4 == 0 ? "side" : "centre"));
    auto& own = tensors[rank];
    const Device device = ranks.devices()[rank];
    if (kind == 0) own[target] = all_reduce(ranks, own[source]);
    if (kind == 1) own[target] += own[source];
    if (kind == 2) own[target] = own[source] + 1;
    if (kind == 3) {
      own[target] = to_device(to_device(own[source], ranks.devices()[(rank + 1) % ranks.size()]), device);
    }
    if (kind == 4) GlobalFusionClient(device).flush_queue();
  }
  for (int rank = 0; rank < ranks.size(); ++rank) {
    for (int i = 0; i < registers; ++i) CHECK(tensors[rank][i].item<std::int32_t>() == expected[rank][i]);
  }
}

TEST_CASE("leave with a collective that a rank never joins", "[.child]") {
  const CollectiveGroup ranks = two_ranks();
  static const Tensor result = to_device(all_reduce(ranks, counting({2})) + 1, ranks.devices()[1]);
}

TEST_CASE("shut down with collectives queued", "[.child]") {
  const CollectiveGroup ranks = two_ranks();
  on_each_rank(ranks, [&](Device device, int) { return all_reduce(ranks, tensor_on(device, {1}, {1})); });
  shutdown();
  CHECK(ranks.call_count() == 1);
  CHECK_THROWS_AS(barrier(ranks, device()), CallError);
}

TEST_CASE("the end of the program runs what all ranks have queued, and does not wait for more",
          "[.one-process][faults]") {
  for (const char* name :
       {"leave with a collective that a rank never joins", "shut down with collectives queued"}) {
    const ChildResult child = run_child(name, {"FRIT_COLLECTIVE_TIMEOUT=inf"});
    INFO(child.output);
    CHECK(child.status == 0);
  }
}

TEST_CASE("bad settings for several devices name themselves", "[.one-process]") {
  CHECK_THAT(run_child("shut down with collectives queued", {"FRIT_CPU_DEVICES=0"}).output,
             Contains("FRIT_CPU_DEVICES: '0' is not valid"));
  CHECK_THAT(run_child("shut down with collectives queued", {"FRIT_COLLECTIVE_TIMEOUT=soon"}).output,
             Contains("FRIT_COLLECTIVE_TIMEOUT: 'soon' is not valid"));
}

}  // namespace
}  // namespace frit::test
