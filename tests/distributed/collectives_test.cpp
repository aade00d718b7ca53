// What holds for every kind of group. Each process of a launch runs all of these.

#include <thread>

#include "support/deadline.h"
#include "tests/distributed/ranks.h"

namespace frit::test {
namespace {

using Catch::Contains;

/// 1 + 2 + ... for the ranks.
double triangle() { return group().size() * (group().size() + 1) / 2.0; }

Tensor rank_number(Device device, const Dims& shape = {2}) {
  return tensor_on(device, Values(Layout{shape}.element_count(), group().rank_of(device) + 1), shape);
}

void sync_ranks() {
  for (const Device device : group().devices()) GlobalFusionClient(device).sync_collective();
}

/// How many calls the group makes for `part` on every rank.
std::int64_t calls_for(const std::function<Tensor(Device, int)>& part) {
  sync_ranks();
  const std::int64_t before = group().call_count();
  on_each_rank(group(), part);
  sync_ranks();
  return group().call_count() - before;
}

TEST_CASE("all-reduce has every reduction of every dtype", "[.collectives]") {
  const DType dtype = GENERATE(from_range(all_dtypes));
  CAPTURE(name_of(dtype));
  const double size = group().size();
  const auto check = [&](Reduction reduction, const Values& expected) {
    for (const Tensor& result : on_each_rank(group(), [&](Device device, int rank) {
           return all_reduce(group(), tensor_on(device, {1. * rank, 1, rank == 1 ? 0. : 9.}, {3}, dtype),
                             reduction);
         })) {
      CHECK(text(result) == text(vector(expected, dtype)));
    }
  };
  check(Reduction::min, {0, 1, 0});
  check(Reduction::max, {size - 1, 1, 9});
  if (dtype != DType::boolean) check(Reduction::sum, {triangle() - size, size, 9 * (size - 1)});
}

TEST_CASE("polling ends for the input of a small all-reduce, and for its result", "[.collectives]") {
  std::vector<Tensor> polled;
  for (const Tensor& result : on_each_rank(group(), [&](Device device, int /*rank*/) {
         return all_reduce(group(), polled.emplace_back(rank_number(device) * 2));
       })) {
    polled.push_back(result);
  }
  for (const Tensor& x : polled)
    CHECK(poll_until(deadline_in(std::chrono::minutes(1)), [&] { return x.is_ready(); }));
  CHECK(values(polled.back()) == Values(2, 2 * triangle()));
}

TEST_CASE("a mean does not overflow, integers wrap, and signs count", "[.collectives]") {
  const auto reduce = [](Reduction reduction, DType dtype, const Values& first, const Values& others) {
    return on_each_rank(group(), [&](Device device, int rank) {
      return all_reduce(group(), tensor_on(device, rank == 0 ? first : others, {std::ssize(first)}, dtype),
                        reduction);
    })[0];
  };
  CHECK(values(reduce(Reduction::mean, DType::f16, {49152}, {49152})) == Values{49152});
  CHECK(values(reduce(Reduction::sum, DType::u8, Values(99, 255), Values(99, 1))) ==
        Values(99, group().size() - 2));
  CHECK(values(reduce(Reduction::sum, DType::i16, Values(99, 32767), Values(99, 1))) ==
        Values(99, group().size() - 32770));
  CHECK(values(reduce(Reduction::min, DType::i8, {-5}, {3})) == Values{-5});
  CHECK(values(reduce(Reduction::max, DType::u64, {0x1p63}, {3})) == Values{0x1p63});
  if (device().type == DeviceType::cuda) return;  // NCCL does not say what it makes of these.
  CHECK(text(reduce(Reduction::min, DType::f32, {not_a_number, 1, 0.}, {1, not_a_number, -0.})) ==
        "f32[3] nan nan -0");
  CHECK(text(reduce(Reduction::max, DType::bf16, {not_a_number, 1, -0.}, {1, not_a_number, 0.})) ==
        "bf16[3] nan nan 0");
}

TEST_CASE("broadcast, all-gather and reduce-scatter put each part in its place", "[.collectives]") {
  const std::int64_t size = group().size();
  const std::int64_t width = GENERATE(0, 3, 40'001);
  // Row `row` of rank `rank` is 1000 * rank + 100 * row + column % 97.
  const auto rows = [&](std::int64_t first, std::int64_t count, double rank, double scale = 1) {
    Values all;
    for (std::int64_t i = 0; i < count * width; ++i) {
      const std::int64_t row = first + (i / width);
      all.push_back((1000 * rank) + (scale * ((100 * row) + (i % width % 97))));
    }
    return all;
  };
  const auto run = [&](const std::function<Tensor(const Tensor&)>& collective) {
    return on_each_rank(group(), [&](Device device, int rank) {
      return collective(tensor_on(device, rows(0, size, rank), {size, width}));
    });
  };
  for (const Tensor& result : run([&](const Tensor& x) { return broadcast(group(), x, size - 1); })) {
    CHECK((values(result) == rows(0, size, size - 1)));
  }
  for (const Tensor& result : run([](const Tensor& x) { return all_gather(group(), x); })) {
    REQUIRE(result.shape() == Dims{size, size, width});
    for (int rank = 0; rank < size; ++rank) CHECK((values(select(result, 0, rank)) == rows(0, size, rank)));
  }
  for (const Tensor& result : run([](const Tensor& x) { return reduce_scatter(group(), x); })) {
    REQUIRE(result.shape() == Dims{1, width});
    CHECK((values(result) == rows(group().rank_of(result.device()), 1, triangle() - size, size)));
  }
  for (const Tensor& result : run([](const Tensor& x) { return all_reduce(group(), x); })) {
    CHECK((values(result) == rows(0, size, triangle() - size, size)));
  }
}

TEST_CASE("a collective takes a view, and the value at its place in the stream", "[.collectives]") {
  for (const Tensor& result : on_each_rank(group(), [](Device device, int rank) {
         const Tensor x = tensor_on(device, {1, 2, 3, 4}, {2, 2}) * (rank + 1);
         const Tensor total = all_reduce(group(), transpose(x));
         assign(x, 0);
         CHECK(values(x) == Values(4, 0));
         return total;
       })) {
    CHECK(values(result) == Values{triangle(), 3 * triangle(), 2 * triangle(), 4 * triangle()});
  }
}

TEST_CASE("small all-reduces share a call, and run though nobody reads them", "[.collectives]") {
  const auto repeat = [](int count, const Dims& shape) {
    return [=](Device device, int /*rank*/) {
      const Tensor x = rank_number(device, shape);
      for (int i = 0; i < count; ++i) all_reduce(group(), x);
      return x;
    };
  };
  CHECK(calls_for(repeat(64, {3})) == 1);
  CHECK(calls_for(repeat(130, {3})) == 3);
  CHECK(calls_for(repeat(2, {70'000})) == 2);
  CHECK(calls_for([](Device device, int rank) {
          const Tensor x = rank_number(device);
          all_reduce(group(), x);
          std::this_thread::sleep_for(std::chrono::milliseconds(rank * 20));
          all_reduce(group(), x);
          all_reduce(group(), x, Reduction::max);
          barrier(group(), device);
          return all_reduce(group(), x, Reduction::max);
        }) == 4);
}

TEST_CASE("one rank may use a result that the others leave for later", "[.collectives]") {
  std::vector<Tensor> results;
  CHECK(calls_for([&](Device device, int rank) {
          const Tensor x = rank_number(device);
          results.push_back(all_reduce(group(), x));
          if (rank == 0) CHECK(values(results.back()) == Values(2, triangle()));
          results.push_back(all_reduce(group(), x));
          return results.emplace_back(all_reduce(group(), x));
        }) == 2);
  for (const Tensor& result : results) CHECK(values(result) == Values(2, triangle()));
}

TEST_CASE("a rank can queue far ahead of its results", "[.collectives]") {
  for (const Tensor& result : on_each_rank(group(), [](Device device, int rank) {
         Tensor x = tensor_on(device, {0}, {1});
         for (int step = 0; step < 100; ++step) x = all_reduce(group(), x + rank, Reduction::max);
         return x;
       })) {
    CHECK(values(result) == Values{100. * (group().size() - 1)});
  }
}

TEST_CASE("a failed input fails that result on every rank, and nothing else", "[.collectives][faults]") {
  std::vector<Tensor> healthy;
  for (const Tensor& result : on_each_rank(group(), [&](Device device, int rank) {
         const Tensor x = rank_number(device);
         const Tensor failed =
             all_reduce(group(), gather(x, 0, tensor_on(device, {rank == 1 ? 7. : 0.}, {1}, DType::i64)));
         healthy.push_back(all_reduce(group(), x));
         return failed;
       })) {
    const bool is_culprit = group().rank_of(result.device()) == 1;
    CHECK_THROWS_WITH(GlobalFusionClient::of(result).sync_collective(),
                      Contains("index 7 is out of range") &&
                          Contains(is_culprit ? "gather" : group().name() + ": the input of rank 1 failed"));
    CHECK_THROWS_WITH(result.read(), Contains("index 7 is out of range"));
    CHECK_NOTHROW(GlobalFusionClient::of(result).sync());
  }
  for (const Tensor& result : healthy) CHECK(values(result) == Values(2, triangle()));
}

TEST_CASE("a collective checks its arguments, and then has queued nothing", "[.collectives]") {
  Tensor x = zeros({7}, DType::i32, group().devices()[0]);
  CHECK(calls_for([&](Device /*device*/, int /*rank*/) {
          CHECK_REJECTS(all_reduce(group(), Tensor()), "all_reduce: the tensor is undefined");
          CHECK_REJECTS(all_reduce(group(), x, Reduction::mean),
                        "all_reduce: a mean needs floats, not i32[7]");
          CHECK_REJECTS(all_reduce(group(), x > 0),
                        "all_reduce: cannot sum bool[7]: cast it, or use min or max");
          CHECK_THROWS_WITH(broadcast(group(), x, group().size()), Contains("has no rank"));
          CHECK_THROWS_WITH(reduce_scatter(group(), x), Contains("cannot split the first axis of i32[7]"));
          CHECK_THROWS_WITH(all_gather(group(), reshape(x, {1, 1, 1, 1, 1, 1, 1, 7})),
                            Contains("more than 8 axes"));
          return x;
        }) == 0);
  CHECK_THROWS_WITH(group().set_timeout(Timeout(0)), Contains("must be positive"));
}

}  // namespace
}  // namespace frit::test
