// What the XPU back end adds to the GPU schedule: discovery, limits, command lists and events.

#include <array>
#include <memory>
#include <numeric>
#include <random>
#include <thread>

#include <frit/xpu.h>
#include <level_zero/ze_api.h>

#include "tests/runtime/graphs/helpers.h"
#include "tests/xpu/test_driver.h"

#define FRIT_LEVEL_ZERO(name, ...) \
  CHECK(loaded_function<decltype(name)>("libze_loader.so.1", #name)(__VA_ARGS__) == ZE_RESULT_SUCCESS)

namespace frit::test {
namespace {

using Catch::Contains;

constexpr std::int64_t mebibyte = 1 << 20;
constexpr const char* append_launch = "zeCommandListAppendLaunchKernel";
constexpr const char* execute = "zeCommandQueueExecuteCommandLists";

/// Three kernels that multiply a row of ones by `8 * scale`.
Tensor chain(const Tensor& x, const Tensor& twice, double scale) {
  return matmul(matmul(matmul(x, twice), twice), twice) * scale;
}

TEST_CASE("an XPU's properties are its driver's", "[.test-driver]") {
  const DeviceProperties properties = device_properties(device());
  CHECK(properties.name == "Frit's test driver");
  CHECK(properties.architecture == "0x0001");
  CHECK(properties.memory_bytes == 12288 * mebibyte);
  CHECK(properties.l2_cache_bytes == 4 * mebibyte);
  CHECK(properties.compute_units == 8);
  CHECK(properties.max_threads_per_block == 512);
  CHECK(properties.max_blocks == std::int64_t{61} << 24);
  CHECK(properties.peak_bytes_per_second == 64e9);
}

TEST_CASE("a replay executes one closed list, whatever its addresses and scalars", "[.test-driver]") {
  const PolicyGuard policy({});
  const Tensor twice = tensor({2, 0, 0, 2}, {2, 2});
  std::vector<Tensor> held;
  const auto run = [&](std::int64_t rows, double scale) {
    const Tensor x = held.emplace_back(tensor(Values(2 * rows, 1), {rows, 2}));
    client().sync();
    const std::int64_t executed = calls_during(execute, [&] {
      held.push_back(chain(x, twice, scale));
      client().sync();
    });
    CHECK(executed == 1);
    CHECK(values(held.back()) == Values(2 * rows, 8 * scale));
  };
  for (int warm_up = 0; warm_up < 4; ++warm_up) run(3, 2);
  const std::int64_t replays = stats(device()).graph_replays;
  // The driver's counts are of the whole process, and a read launches nothing.
  CHECK(calls_during(append_launch, [&] { run(3, 5); }) == 0);
  CHECK(calls_during(append_launch, [&] { run(4, -3); }) == 0);
  // More blocks need a new grid, which a closed list cannot be given.
  CHECK(calls_during(append_launch, [&] { run(30, 7); }) == 3);
  CHECK(stats(device()).graph_replays == replays + 3);
}

TEST_CASE("work that is queued keeps its arguments, and the host's lead is bounded", "[.test-driver]") {
  const PolicyGuard policy({.mode = GENERATE(GraphMode::none, GraphMode::local)});
  const Tensor twice = tensor({2, 0, 0, 2}, {2, 2});
  client().sync();
  const std::int64_t lists = live_objects("command list");
  std::vector<Tensor> results;
  std::vector<float> host(4);
  for (int step = 0; step < 100; ++step) {
    std::ranges::fill(host, step);
    results.push_back(chain(from_host(host, {2, 2}, device()), twice, step + 2));
    submit_queued();
  }
  // 32 may be running, and as many mark the ends of the last windows.
  CHECK(live_objects("command list") <= lists + 64);
  client().clear_caches();
  for (int step = 0; step < 100; ++step) CHECK(values(results[step]) == Values(4, 8.0 * step * (step + 2)));
}

TEST_CASE("kernels and graphs are destroyed with the caches, and memory with the pool", "[.test-driver]") {
  const auto census = [] {
    client().clear_caches();
    client().sync_all();
    trim_memory(device());
    return std::array{live_objects("module"), live_objects("kernel"), live_objects("command list"),
                      live_objects("fence"), live_objects("allocation")};
  };
  const auto work = [] { CHECK(repeat_synced(5, [x = grid()] { balance(x, 3).read(); }).graph_replays > 0); };
  work();
  const auto before = census();
  work();
  CHECK(live_objects("module") > before[0]);
  CHECK(census() == before);
}

TEST_CASE("child: four kernels in any order", "[.child]") {
  const Tensor x = vector({1, 2});
  std::minstd_rand random(1);
  for (int round = 0; round < 150; ++round) {
    switch (random() % 4) {
      case 0: CHECK(values(x + 1) == Values{2, 3}); break;
      case 1: CHECK(values(x * x) == Values{1, 4}); break;
      case 2: CHECK(values(-x * 2) == Values{-2, -4}); break;
      default: CHECK(values(x > 1) == Values{0, 1});
    }
    client().clear_caches();
  }
}

TEST_CASE("a kernel's SPIR-V does not depend on what was compiled before it", "[.test-driver]") {
  const TemporaryFolder dump;
  check_child("child: four kernels in any order", {"FRIT_TEST_XPU_DUMP=" + dump.path().string()});
  const auto is_module = [](const auto& file) { return file.path().extension() == ".spv"; };
  CHECK(std::ranges::count_if(std::filesystem::directory_iterator(dump.path()), is_module) == 4);
}

TEST_CASE("streams take events only where they conflict, and use them again", "[.test-driver]") {
  const std::array streams = {Stream::named("ping"), Stream::named("pong")};
  std::array<Tensor, 2> counters;
  const auto take_turns = [&](bool share) {
    for (int step = 0; step < 200; ++step) {
      const StreamGuard guard(streams[step % 2]);
      counters[share ? 0 : step % 2] += 1;
      submit_queued();
    }
  };
  for (int i = 0; i < 2; ++i) {
    const StreamGuard guard(streams[i]);
    counters[i] = vector({0, 0});
  }
  client().sync_all();
  const auto events_taken = [] { return calls_of("zeEventCreate") + calls_of("zeEventHostReset"); };
  const std::int64_t before = events_taken();
  const std::int64_t events = live_objects("event");
  take_turns(false);
  CHECK(events_taken() == before);
  take_turns(true);
  CHECK(events_taken() >= before + 199);
  CHECK(live_objects("event") <= events + 32);
  CHECK(values(counters[0]) == Values{300, 300});
}

TEST_CASE("a custom op's own list runs in order with Frit's", "[.test-driver]") {
  ze_command_list_handle_t list = nullptr;
  const auto copy = [&](const OperationContext& context) {
    const auto& native = *static_cast<const XpuQueue*>(context.native_stream);
    const ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                                .commandQueueGroupOrdinal = native.ordinal};
    FRIT_LEVEL_ZERO(zeCommandListCreate, static_cast<ze_context_handle_t>(native.context),
                    static_cast<ze_device_handle_t>(native.device), &description, &list);
    FRIT_LEVEL_ZERO(zeCommandListAppendMemoryCopy, list, context.writes[0].buffer, context.reads[0].buffer,
                    2 * sizeof(float), nullptr, 0, nullptr);
    FRIT_LEVEL_ZERO(zeCommandListClose, list);
    FRIT_LEVEL_ZERO(zeCommandQueueExecuteCommandLists, static_cast<ze_command_queue_handle_t>(native.queue),
                    1, &list, nullptr);
  };
  const Tensor x = vector({1, 2}) + 1;
  const Tensor copied = client().register_op(Stream::current(), {"copy", {x}, {empty_like(x)}}, copy)[0];
  x += 10;
  CHECK(values(copied + 1) == Values{3, 4});
  FRIT_LEVEL_ZERO(zeCommandListDestroy, list);
}

TEST_CASE("a tensor may be larger than the driver's usual limit, if the driver can relax it",
          "[.test-driver]") {
  const Tensor huge = empty({1025 * mebibyte}, DType::u8, device());
  const Tensor last = slice(huge, 0, -2);
  assign(last, 7);
  CHECK(values(last) == Values{7, 7});
}

TEST_CASE("child: a limit on one allocation", "[.child]") {
  const Tensor fits = ones({2 * mebibyte}, DType::u8, device());
  const Tensor too_large = ones({3 * mebibyte}, DType::u8, device());
  CHECK_THROWS_WITH(too_large.read(),
                    Contains("cannot allocate 3145728 bytes") && Contains("at most 2097152"));
  CHECK(values(slice(fits, 0, -1)) == Values{1});
}

TEST_CASE("a tensor that is too large for one allocation fails alone", "[.test-driver]") {
  check_child("child: a limit on one allocation", {"FRIT_TEST_XPU_MAX_ALLOCATION=2097152"});
}

// The driver ends the process if a kernel so much as declares f64.
TEST_CASE("child: no f64", "[.child]") {
  const Tensor x = vector({0.25, 0.5, 0.75});
  const Tensor doubles = cast(x, DType::f64) + 1;
  const Tensor beside = x + 1;
  CHECK_THROWS_WITH(doubles.read(), Contains("has no f64"));
  CHECK(values(beside) == Values{1.25, 1.5, 1.75});
  CHECK(values(vector({0.1}, DType::f64)) == Values{0.1});

  const Tensor whole = vector({7, -9, 1 << 30}, DType::i64);
  const auto check = [](const std::function<Tensor()>& program) {
    check_against_reference([&] { return std::vector{program()}; }, 1e-5);
  };
  check([&] { return sin(x * 1e6) + tan(x) + pow(x, x) + erf(x) + asinh(x) + atan2(x, x) + log1p(x); });
  check([&] { return remainder(whole, 5) + remainder(cast(whole, DType::i32), 7) + remainder(x, 0.2); });
  check([&] { return cast(whole, DType::bf16) + cast(cast(x, DType::f16), DType::bf16); });
  check([&] { return variance(x) + mean(x) + cumsum(x, 0); });
  check([&] {
    Generator generator = {.seed = 1};
    return normal(generator, {9}, DType::f32, device());
  });
}

TEST_CASE("a device without f64 refuses it, and needs none for other dtypes", "[.test-driver]") {
  check_child("child: no f64", {"FRIT_TEST_XPU_NO_F64=1"});
}

Tensor via_host(const Tensor& x, Device to) { return from_host(x.read(), to); }

TEST_CASE("child: two devices", "[.child]") {
  const std::array devices = {Device::xpu(0), Device::xpu(1)};
  CHECK_THROWS_WITH(GlobalFusionClient(Device::xpu(2)), Contains("there is no xpu:2"));
  // More than two pieces of a copy.
  std::vector<std::int32_t> numbers(600'001);
  std::iota(numbers.begin(), numbers.end(), 0);
  constexpr int hops = 6;
  std::array<std::vector<std::int32_t>, 4> results;
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < results.size(); ++i) {
    threads.emplace_back([&, i] {
      Tensor x = from_host(numbers, {std::ssize(numbers)}, devices[i % 2]);
      for (int hop = 1; hop <= hops; ++hop) x = via_host(x + 1, devices[(i + hop) % 2]);
      results[i] = via_host(x, Device::cpu()).to_vector<std::int32_t>();
    });
  }
  threads.clear();
  std::iota(numbers.begin(), numbers.end(), hops);
  for (const auto& result : results) CHECK((result == numbers));
  for (const Device each : devices) CHECK(stats(each).kernels_launched >= 2 * hops);
}

TEST_CASE("threads move tensors between two XPUs in both directions", "[.test-driver]") {
  check_child("child: two devices", {"FRIT_TEST_XPU_DEVICES=2"});
}

}  // namespace
}  // namespace frit::test
