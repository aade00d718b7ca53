// All-to-all, and messages between two ranks. Each process of a launch runs all of these.

#include "support/settings.h"
#include "tests/distributed/ranks.h"

namespace frit::test {
namespace {

using Catch::Contains;

int rank_after(int rank, int steps = 1) { return (rank + steps + group().size()) % group().size(); }

bool has_only_nccl() { return text_setting("FRIT_TEST_NCCL_RANK").has_value(); }

TEST_CASE("all-to-all gives each rank its part of every rank's tensor", "[.collectives]") {
  const int size = group().size();
  const std::int64_t width = GENERATE(0, 3, 40'001);
  const auto part_from = [&](int from, int to) { return Values(width, (10 * from) + to); };
  const std::vector<Tensor> results = on_each_rank(group(), [&](Device device, int rank) {
    Values all;
    for (int to = 0; to < size; ++to) std::ranges::copy(part_from(rank, to), std::back_inserter(all));
    return all_to_all(group(), tensor_on(device, all, {size, width}));
  });
  for (const Tensor& result : results) {
    Values expected;
    for (int from = 0; from < size; ++from) {
      std::ranges::copy(part_from(from, group().rank_of(result.device())), std::back_inserter(expected));
    }
    CHECK(values(result) == expected);
  }
  CHECK_THROWS_WITH(all_to_all(group(), ones({size + 1}, DType::f32, device())),
                    Contains("all_to_all: cannot split"));
}

TEST_CASE("every rank may send first, or receive first, and messages keep their order", "[.collectives]") {
  if (has_only_nccl()) {
    CHECK_THROWS_WITH(send(group(), vector({1}), rank_after(group().rank_of(device()))),
                      Contains("has only NCCL"));
    return;
  }
  const bool sends_first = GENERATE(true, false);
  const Dims shape = {100'000};  // More than MPI sends ahead.
  const std::vector<Tensor> results = on_each_rank(group(), [&](Device device, int rank) {
    const auto send_both = [&] {
      for (const int value : {rank + 1, 100})
        send(group(), tensor_on(device, Values(shape[0], value), shape), rank_after(rank));
    };
    if (sends_first) send_both();
    const Tensor first = receive(group(), rank_after(rank, -1), shape, DType::f32, device);
    const Tensor second = receive(group(), rank_after(rank, -1), shape, DType::f32, device);
    if (!sends_first) send_both();
    return select(second, 0, -1) - select(first, 0, -1);
  });
  for (const Tensor& result : results)
    CHECK(values(result) == Values{99. - rank_after(group().rank_of(result.device()), -1)});
  for (const Device device : group().devices()) GlobalFusionClient(device).sync_collective();
}

TEST_CASE("a message that is wrong fails alone", "[.collectives]") {
  if (has_only_nccl()) return;
  const auto scope = module_scope("stage");
  on_each_rank(group(), [](Device device, int rank) {
    const Tensor x = tensor_on(device, {1, 2}, {2});
    for (const Tensor& each :
         {x, index_select(x, 0, tensor_on(device, {0, 9}, {2}, DType::i64)), slice(x, 0, 0, 0), flip(x, 0)}) {
      send(group(), each, rank_after(rank));
    }
    CHECK_THROWS_WITH(send(group(), x, rank), Contains("cannot be its own peer"));
    CHECK_THROWS_WITH(send(group(), x, -1), Contains("has no rank -1"));
    return Tensor();
  });
  for (const Device device : group().devices()) {
    const auto next = [&](std::int64_t length) {
      return values(receive(group(), rank_after(group().rank_of(device), -1), {length}, DType::f32, device));
    };
    CHECK_THROWS_WITH(next(3), Catch::StartsWith("stage: receive from rank") &&
                                   Contains("it expected f32[3], but was sent f32[2]"));
    CHECK_THROWS_WITH(next(2), Contains("the sender's input failed: stage: gather: index 9"));
    CHECK(next(0).empty());
    CHECK(next(2) == Values{2, 1});
  }
  for (const Device device : group().devices()) {
    CHECK_THROWS_WITH(GlobalFusionClient(device).sync_all(), Contains("index 9"));
  }
}

}  // namespace
}  // namespace frit::test
