// The host waits for a GPU only when it needs a value. Errors come out the same on any device.

#include <cstring>

#include "tests/cuda/driver_calls.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Catch::Contains;

/// Ends the window, and launches it.
Tensor launched(Tensor x) {
  client().flush_queue();
  ops_run();
  return x;
}

Tensor look_up(const Tensor& table, double index) {
  return launched(gather(table, 0, vector({index}, DType::i64)));
}

TEST_CASE("windows with gathers wait only at the final read", "[device][faults]") {
  const Tensor table = vector({1, 2, 0});
  client().sync();
  check_driver_calls(&Counters::host_waits, 1, [&] {
    Tensor x = look_up(table, 0);
    for (int step = 0; step < 4; ++step) x = launched(gather(table, 0, cast(x, DType::i64)));
    CHECK(values(x) == Values{2});
  });
}

TEST_CASE("a bad index that is read late fails just what depends on it", "[device][faults]") {
  const Tensor table = vector({5, 6, 7});
  const Tensor good = gather(table, 0, vector({1}, DType::i64));
  const Tensor bad = look_up(table, 9);
  const Tensor mixed = launched(good + bad);
  const Tensor clean = launched(good * 2);
  const Tensor patched = launched(zeros({2}, DType::f32, device()));
  assign(slice(patched, 0, 1), mixed);
  const Tensor mended = launched(bad + 1);
  assign(mended, good);
  // Its own index is bad too, but that comes of the first.
  const Tensor later = launched(gather(table, 0, cast(launched(bad + 100), DType::i64)));
  CHECK(values(clean) == Values{12});
  CHECK(values(mended) == Values{6});
  for (const Tensor& x : {later, patched, mixed, bad})
    CHECK_THROWS_WITH(x.read(), Contains("index 9 is out"));
  CHECK(values(good) == Values{6});
  CHECK_NOTHROW(client().sync());
}

TEST_CASE("a sync reports a bad index whose result is long gone, and a custom op never sees one",
          "[device][faults]") {
  const Tensor table = vector({5, 6, 7});
  look_up(table, 8);
  CHECK_THROWS_WITH(client().sync(), Contains("index 8 is out"));
  bool has_run = false;
  const Tensor result = empty({1}, DType::f32, device());
  client().register_op(Stream::current(), {"look", {launched(look_up(table, 4) + 1)}, {result}},
                       [&](const OperationContext&) { has_run = true; });
  CHECK_THROWS_WITH(result.read(), Contains("index 4 is out"));
  CHECK_FALSE(has_run);
}

TEST_CASE("a bad index is not lost among more checks than stay open", "[device][faults]") {
  const Tensor table = vector({5, 6, 7});
  Tensor total = look_up(table, 3);
  Tensor sound = look_up(table, 0);
  for (int step = 0; step < 300; ++step) {
    const Tensor term = look_up(table, 1);
    total = total + term;
    sound = sound + term;
  }
  CHECK(values(sound) == Values{1805});
  CHECK_THROWS_WITH(total.read(), Contains("index 3 is out"));
  CHECK_NOTHROW(client().sync());
}

TEST_CASE("an upload from pinned memory neither waits, nor queues behind kernels", "[device][cuda]") {
  constexpr std::int64_t count = 3'000'000;  // More than the staging buffers hold.
  const auto start = [&](float value) {
    const std::shared_ptr<std::byte> pinned = client().allocate_pinned(count * sizeof(float));
    std::fill_n(reinterpret_cast<float*>(pinned.get()), count, value);
    return Tensor(client().start_upload(pinned, count * sizeof(float)), DType::f32,
                  Layout::contiguous({count}));
  };
  const Tensor first = start(1);
  const Tensor busy = launched(slice(first, 0, -2) + 1);
  Tensor second;
  check_driver_calls(&Counters::host_waits, 0,
                     [&] { check_driver_calls(&Counters::stream_waits, 0, [&] { second = start(5); }); });
  CHECK(values(slice(second, 0, -2) + busy) == Values{7, 7});
  CHECK_REJECTS(client().allocate_pinned(-1), "allocate_pinned: the size -1 is negative");
  CHECK_REJECTS(client().start_upload(nullptr, 4), "start_upload: the source is null");
}

}  // namespace
}  // namespace frit::test
