// Streams on separate rails. The simulator makes any race between them a fault, and counts their waits.

#include <array>
#include <mutex>
#include <thread>

#include "tests/cuda/driver_calls.h"
#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

/// Streams that are made one after another get different rails.
std::array<Stream, 3> three_streams() {
  static const std::array streams = {Stream::named("rail a"), Stream::named("rail b"),
                                     Stream::named("rail c")};
  return streams;
}

/// Starts `work` on the stream and lets the server queue it, without waiting for the device.
Tensor start(Stream stream, const std::function<Tensor()>& work) {
  const StreamGuard guard(stream);
  const Tensor result = work();
  client().flush_queue();
  ops_run();
  return result;
}

Values values_on(Stream stream, const Tensor& x) { return to_doubles(client().read_tensor(x, stream)); }

/// Each test starts with an empty pool, and ends by running all that it queued, so that a race shows in it.
struct QuietDevice {
  QuietDevice() {
    client().sync_all();
    trim_memory(device());
  }
  ~QuietDevice() { CHECK_NOTHROW(client().sync_all()); }
  QuietDevice(const QuietDevice&) = delete;
  QuietDevice& operator=(const QuietDevice&) = delete;
};

TEST_CASE("each stream keeps a native stream of its own", "[device][rails]") {
  const auto native = [](Stream stream) {
    void* seen = nullptr;
    client().register_op(stream, {"look", {}, {}},
                         [&](const OperationContext& context) { seen = context.native_stream; });
    client().sync(stream);
    return seen;
  };
  const auto [a, b, c] = three_streams();
  CHECK(native(a) == native(a));
  const bool differ = native(a) != native(b) && native(b) != native(c) && native(c) != native(a);
  CHECK(differ == (device().type != DeviceType::cpu));
}

TEST_CASE("streams that only read the same weights wait for them once", "[device][rails]") {
  const QuietDevice quiet;
  const std::array streams = three_streams();
  for (const Stream stream : streams) client().sync(stream);
  const Tensor weights = start(streams[0], [] { return tensor({0, 1, 1, 0}, {2, 2}); });
  std::array<Tensor, 3> states;
  const std::int64_t replays = stats(device()).graph_replays;
  check_driver_calls(&Counters::stream_waits, 2, [&] {
    for (int i = 0; i < 3; ++i) states[i] = start(streams[i], [&] { return tensor({1. * i, 5}, {1, 2}); });
    for (int step = 0; step < 41; ++step) {
      for (int i = 0; i < 3; ++i) {
        states[i] =
            start(streams[i], [&] { return matmul(matmul(matmul(states[i], weights), weights), weights); });
      }
    }
    for (int i = 0; i < 3; ++i) CHECK(values_on(streams[i], states[i]) == Values{5, 1. * i});
  });
  if (device().type == DeviceType::cuda) CHECK(stats(device()).graph_replays > replays + 100);
}

TEST_CASE("a stream sees what another wrote", "[device][rails]") {
  const QuietDevice quiet;
  const ModeGuard mode(GENERATE(ExecutionMode::fused, ExecutionMode::reference));
  const auto [a, b, c] = three_streams();
  const Tensor uploaded = start(a, [] { return vector({1, 2}); });
  const Tensor computed = start(b, [&] { return uploaded + 1; });
  CHECK(values_on(c, computed) == Values{2, 3});
}

TEST_CASE("a write waits for the readers and the writer on other streams", "[device][rails]") {
  const QuietDevice quiet;
  const auto [a, b, c] = three_streams();
  const Tensor x = start(a, [] { return vector({1, 2, 3}); });
  const Tensor first = start(a, [&] { return x + 1; });
  const Tensor second = start(b, [&] { return x + 2; });
  start(c, [&] {
    x += 10;
    return Tensor();
  });
  start(a, [&] {
    assign(slice(x, 0, 2), 0);
    return Tensor();
  });
  CHECK(values_on(a, x) == Values{11, 12, 0});
  CHECK(values_on(a, first) == Values{2, 3, 4});
  CHECK(values_on(b, second) == Values{3, 4, 5});
}

TEST_CASE("a dropped tensor's memory is not reused while another stream reads it", "[device][rails]") {
  const QuietDevice quiet;
  const auto [a, b, c] = three_streams();
  Tensor x = start(a, [] { return vector({1, 2}); });
  const Tensor read = start(b, [&] { return x + 1; });
  Tensor next;
  SECTION("by an upload") {
    x = {};
    next = start(a, [] { return vector({7, 7}); });
  }
  SECTION("by a kernel") {
    x = {};
    next = start(a, [] { return frit::full({2}, 7, DType::f32, device()); });
  }
  SECTION("in place") {
    next = start(a, [&] { return (std::exchange(x, {}) * 0) + 7; });
  }
  CHECK(values_on(a, next) == Values{7, 7});
  CHECK(values_on(b, read) == Values{2, 3});
}

TEST_CASE("a stream takes another's free block when there is no room for a new one", "[device][rails]") {
  const QuietDevice quiet;
  const auto [a, b, c] = three_streams();
  const Values ones(1024, 1);
  start(a, [&] { return vector(ones); });
  const AllocatorStats before = allocator_stats(device());
  set_bytes_limit(device(), before.bytes_in_use + before.pool_bytes);
  Tensor twos;
  check_driver_calls(&Counters::stream_waits, 1,
                     [&] { twos = start(b, [] { return vector(Values(1024, 2)); }); });
  set_bytes_limit(device(), before.bytes_limit);
  CHECK(values_on(b, twos) == Values(1024, 2));
}

TEST_CASE("a custom op and a resolve wait for what they use", "[device][rails]") {
  const QuietDevice quiet;
  const auto [a, b, c] = three_streams();
  const Tensor x = start(a, [] { return vector({1, 2}); });
  const auto declare = [](Stream stream, const CustomOperationIr& op) {
    client().register_op(stream, op, [](const OperationContext&) {});
    ops_run();
  };
  check_driver_calls(&Counters::stream_waits, 1, [&] { declare(b, {"reader", {x}, {}}); });
  check_driver_calls(&Counters::stream_waits, 2, [&] { declare(c, {"writer", {}, {x}}); });
  const Tensor read_on_b = start(b, [&] { return x + 1; });
  check_driver_calls(&Counters::finished_launches, 1, [&] { client().resolve_tensor_float(x, a); });
  const Tensor read_on_b_again = start(b, [&] { return x + 1; });
  const Tensor read_on_c = start(c, [&] { return x + 2; });
  check_driver_calls(&Counters::finished_launches, 2, [&] { client().resolve_tensor_float(x, a); });
}

TEST_CASE("sync waits for its own stream, and sync_all for the rest", "[device][rails]") {
  const QuietDevice quiet;
  const auto [a, b, c] = three_streams();
  std::vector<Tensor> results;
  for (const Stream stream : {a, b, c}) results.push_back(start(stream, [] { return vector({1, 2}) + 1; }));
  check_driver_calls(&Counters::finished_launches, 1, [&] { client().sync(b); });
  check_driver_calls(&Counters::finished_launches, 2, [] { client().sync_all(); });
}

TEST_CASE("memory and kernels outlast the work of every stream", "[device][rails]") {
  const QuietDevice quiet;
  const auto [a, b, c] = three_streams();
  const Tensor owner = vector({1, 2});
  Tensor x = start(a, [] { return vector({1, 2}); });
  const bool is_adopted = GENERATE(false, true);
  if (is_adopted) {
    x = Tensor(client().register_tensor_handle({client().resolve_tensor_float(owner).buffer, 8, nullptr}),
               DType::f32, Layout::contiguous({2}));
  }
  const Tensor result = start(b, [&] { return x + 1; });
  SECTION("when the input is freed") {
    check_driver_calls(&Counters::finished_launches, 1, [&] {
      x = {};
      if (!is_adopted) trim_memory(device());
    });
  }
  SECTION("when the kernel is unloaded") { client().clear_caches(); }
  CHECK(values_on(b, result) == Values{2, 3});
}

TEST_CASE("more threads than rails upload at once, and pass the results on", "[device][rails]") {
  const QuietDevice quiet;
  constexpr int thread_count = 11;
  constexpr int steps = 40;
  std::mutex mutex;
  Tensor total = vector({0, 0});
  std::vector<std::jthread> threads(thread_count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int step = 0; step < steps; ++step) {
        const Tensor own = vector({1, 2}) * 2;
        client().flush_queue();
        const std::scoped_lock lock(mutex);
        total = total + own;
      }
    });
  }
  threads.clear();
  CHECK(values(total) == Values{2 * thread_count * steps, 4 * thread_count * steps});
}

TEST_CASE("large products on two streams share no workspace", "[device][rails]") {
  const QuietDevice quiet;
  const auto [a, b, c] = three_streams();
  const auto product = [] {
    return matmul(tensor(Values(512L * 128, 1), {512, 128}), tensor(Values(512L * 128, 2), {128, 512}));
  };
  const Tensor first = start(a, product);
  const Tensor second = start(b, product);
  CHECK((values_on(b, second) == Values(512L * 512, 256)));
  CHECK((values_on(a, first) == Values(512L * 512, 256)));
}

TEST_CASE("child: a second stream joins", "[.child]") {
  const auto [a, b, c] = three_streams();
  Tensor x;
  // It lies between the uploads and the kernel.
  check_driver_calls(&Counters::recorded_events, 1,
                     [&] { x = start(a, [] { return vector({1, 2}) + vector({1, 1}); }); });
  Tensor y;
  check_driver_calls(&Counters::stream_waits, 0, [&] { y = start(b, [] { return vector({3, 4}) + 1; }); });
  CHECK(values_on(b, start(b, [&] { return x + y; })) == Values{6, 8});
  client().sync_all();
}

TEST_CASE("one stream records an event for each window, and a second waits only for what it uses",
          "[device][rails]") {
  const ChildResult child = run_child("child: a second stream joins");
  INFO(child.output);
  CHECK(child.status == 0);
}

}  // namespace
}  // namespace frit::test
