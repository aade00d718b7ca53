#include "tests/harness/samples.h"

namespace frit::test {

TEST_CASE("a tensor is split, replicated and joined across devices", "[device][sharding]") {
  const Tensor x = counting({5, 2});
  const ShardedTensor rows = shard(x, {{device(), Device::cpu(), device()}, 0});
  REQUIRE(rows.shards.size() == 3);
  CHECK(text(rows.shards[0]) == "f32[2,2] 0 1 2 3");
  CHECK(text(rows.shards[1]) == "f32[2,2] 4 5 6 7");
  CHECK(text(rows.shards[2]) == "f32[1,2] 8 9");
  CHECK(rows.shards[1].device() == Device::cpu());

  const ShardedTensor columns = reshard(rows, {{Device::cpu(), device(), device()}, 1});
  CHECK(text(columns.shards[1]) == "f32[5,1] 1 3 5 7 9");
  CHECK(columns.shards[2].shape() == Dims{5, 0});

  const ShardedTensor copies = reshard(columns, {{device(), device()}});
  copies.shards[0] += 1;
  CHECK(values(copies.shards[1]) == values(x));
  CHECK(values(unshard(columns, device())) == values(x));
}

TEST_CASE("resharding to an equal layout moves nothing", "[device][sharding]") {
  const Sharding named = {{device(), device()}, 0, {{"name", "rows"}}};
  const ShardedTensor before = shard(counting({4}), {named.devices, 0});
  CHECK(before.sharding != named);
  CHECK(equal_ignoring_metadata(before.sharding, named));
  CHECK_FALSE(equal_ignoring_metadata({named.devices}, named));
  const ShardedTensor after = reshard(before, named);
  CHECK(after.sharding == named);
  CHECK(after.shards[1].handle() == before.shards[1].handle());
}

TEST_CASE("a sharding must fit its tensor", "[sharding]") {
  const Tensor x = counting({4});
  CHECK_REJECTS(shard(x, {}), "shard: the sharding has no device");
  CHECK_REJECTS(shard(x, {{device()}, 1}), "shard: a tensor of rank 1 cannot be split on axis 1");
  CHECK_REJECTS(unshard({{{device(), device()}, 0}, {x}}, device()),
                "unshard: there are 1 shards for 2 devices");
  CHECK_REJECTS(unshard({{{device(), device()}, 0}, {x, counting({2, 2})}}, device()),
                "unshard: the shards f32[4] and f32[2,2] do not fit together");
}

}  // namespace frit::test
