#include <numeric>
#include <thread>

#include "tests/cuda/driver_calls.h"
#include "tests/distributed/ranks.h"

namespace frit::test {
namespace {

using Catch::Contains;

/// Every ordered pair of back ends that is here, and two devices of one.
std::vector<std::pair<Device, Device>> all_pairs() {
  std::vector<std::pair<Device, Device>> pairs;
  for (const Device from : available_devices()) {
    for (const Device to : available_devices()) {
      const bool is_sample = from.index + to.index == (from.type == to.type ? 1 : 0);
      const bool is_tested = from.type == device().type || to.type == device().type;
      if (is_sample && is_tested) pairs.emplace_back(from, to);
    }
  }
  REQUIRE(pairs.size() >= 2);
  return pairs;
}

struct Route {
  explicit Route(std::pair<Device, Device> pair)
      : from(pair.first), to(pair.second), source(from), destination(to) {
    UNSCOPED_INFO(to_string(from) << " to " << to_string(to));
  }

  Device from;
  Device to;
  GlobalFusionClient source;
  GlobalFusionClient destination;
};

TEST_CASE("each kind of tensor moves between each pair of devices", "[.moves]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  for (const DType dtype : all_dtypes) {
    const HostData data = sample({3, 5}, dtype).read();
    const Tensor x = from_host(data, from);
    const Tensor moved = is_float(dtype)     ? source.change_client_float(x, destination)
                         : is_integer(dtype) ? source.change_client_int(x, destination)
                                             : source.change_client_bool(x, destination);
    CHECK(moved.device() == to);
    CHECK(to_string(moved) == to_string(x));
    CHECK(moved.read().bytes == data.bytes);
  }
  for (const QuantizationScheme scheme : {QuantizationScheme{8, 0}, QuantizationScheme{4, 8}}) {
    const QuantizedTensor x = quantize(from_host(sample({2, 16}).read(), from), scheme);
    const QuantizedTensor moved = source.change_client_quantized(x, destination);
    CHECK(moved.scheme() == scheme);
    CHECK(moved.scales().device() == to);
    CHECK(text(moved.values()) + text(moved.scales()) == text(x.values()) + text(x.scales()));
  }
}

TEST_CASE("a view moves as its elements", "[.moves]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  const Tensor x = tensor_on(from, {0, 1, 2, 3, 4, 5}, {2, 3});
  CHECK(text(to_device(select(x, 0, 1), to)) == "f32[3] 3 4 5");
  CHECK(text(to_device(flip(transpose(x), 0), to)) == "f32[3,2] 2 5 1 4 0 3");
  CHECK(text(to_device(expand(select(x, 1, 2), {2, 2}), to)) == "f32[2,2] 2 5 2 5");
  CHECK(text(to_device(select(select(x, 0, 1), 0, 1), to)) == "f32[] 4");
  CHECK(to_device(slice(x, 1, 3), to).read().shape == Dims{2, 0});
  CHECK(to_device(select(x, 0, 1), to).handle().size_bytes() == 12);
  CHECK(to_device(x, from).handle() == x.handle());
}

TEST_CASE("a tensor larger than the staging buffers arrives whole", "[.moves]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  std::vector<std::int32_t> numbers((17 << 18) + 3);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor x = from_host(numbers, {std::ssize(numbers)}, from);
  const bool is_peer_copy =
      from.type == to.type && (to.type == DeviceType::cuda || to.type == DeviceType::rocm);
  check_driver_calls(&Counters::peer_copies, is_peer_copy ? 1 : 0, [&, to = to] {
    CHECK(std::ranges::equal(to_device(x, to).to_vector<std::int32_t>(), numbers));
  });
}

TEST_CASE("a move has the value at its place in the stream", "[.moves]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  const Tensor x = tensor_on(from, {1, 2}, {2});
  std::vector<Tensor> seen;
  for (int step = 0; step < 50; ++step) {
    x += 1;
    seen.push_back(to_device(x, to));
    seen.back() += 100;
  }
  for (int step = 0; step < 50; ++step) CHECK(values(seen[step]) == Values{102. + step, 103. + step});
}

TEST_CASE("a move blocks neither the caller nor the other server", "[.moves]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  const Tensor x = tensor_on(from, {1, 2}, {2});
  const Tensor y = tensor_on(to, {5, 6}, {2});
  SECTION("the source is busy") {
    Gate gate(x);
    const Tensor sum = to_device(x, to) + y;
    destination.flush_queue();
    CHECK(values(y + 1) == Values{6, 7});
    gate.open();
    CHECK(values(sum) == Values{6, 8});
  }
  SECTION("the destination is busy") {
    Gate gate(y);
    const Tensor moved = to_device(x, to);
    CHECK(values(x + 1) == Values{2, 3});
    x += 10;
    source.flush_queue();
    gate.open();
    CHECK(values(moved) == Values{1, 2});
    CHECK(values(x) == Values{11, 12});
  }
}

TEST_CASE("zeros that move to a device which is busy writing a dropped temporary stay zeros",
          "[.moves][faults]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  constexpr std::int64_t length = 4096;
  const Tensor nothing = from_host(std::vector<float>(length), {length}, from);
  for (int round = 0; round < 10; ++round) {
    {
      const StreamGuard other(round % 2 == 0 ? Stream::current() : Stream::named("busy"));
      const Tensor temporary = full({length}, 99, DType::f32, to);
      destination.flush_queue();
      destination.run([] {}).value();
    }
    const Tensor moved = to_device(nothing, to);
    destination.sync_all();
    CHECK(values(moved) == Values(length, 0));
  }
}

TEST_CASE("threads that move in opposite directions both finish", "[.moves]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  const auto bounce = [](Device here, Device there) {
    Tensor x = tensor_on(here, {0}, {1});
    for (int hop = 0; hop < 200; ++hop) x = to_device(x + 1, hop % 2 == 0 ? there : here);
    return values(x);
  };
  std::future<Values> other = std::async(std::launch::async, bounce, to, from);
  CHECK(bounce(from, to) == Values{200});
  CHECK(other.get() == Values{200});
}

TEST_CASE("moves that nobody reads are run, and leave no memory behind", "[.moves]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  const auto in_use = [](const GlobalFusionClient& client) {
    client.sync_all();
    return allocator_stats(client.device()).bytes_in_use;
  };
  const std::pair before = {in_use(source), in_use(destination)};
  for (int i = 0; i < 100; ++i) to_device(tensor_on(from, {1, 2}, {2}), to);
  CHECK(std::pair(in_use(source), in_use(destination)) == before);
}

TEST_CASE("an error moves with its tensor, and a full destination is an error", "[.moves][faults]") {
  const auto [from, to, source, destination] = Route(GENERATE(from_range(all_pairs())));
  const Tensor x = tensor_on(from, Values(1024, 1), {1024});
  const Tensor failed = gather(x, 0, tensor_on(from, {2000}, {1}, DType::i64));
  CHECK_THROWS_WITH((to_device(failed, to) + 1).read(),
                    Contains("change_client from " + to_string(from)) && Contains("index 2000"));
  CHECK_THROWS_WITH(source.sync(), Contains("index 2000"));

  const AllocatorStats before = allocator_stats(to);
  set_bytes_limit(to, before.bytes_in_use + 256);
  CHECK_THROWS_WITH(to_device(x, to).read(), Contains("out of memory"));
  CHECK_THROWS_AS(to_device(x, to).read(), OutOfMemoryError);
  set_bytes_limit(to, before.bytes_limit);
  CHECK(values(to_device(x, to)) == Values(1024, 1));
  CHECK_NOTHROW(destination.sync());
}

TEST_CASE("a move checks its tensor", "[.moves]") {
  const GlobalFusionClient first(Device::cpu(0));
  const GlobalFusionClient second(Device::cpu(1));
  const Tensor x = zeros({2});
  CHECK_REJECTS(first.change_client_int(x, second), "change_client_int: the tensor is f32[2]");
  CHECK_REJECTS(first.change_client_bool(x, second), "change_client_bool: the tensor is f32[2]");
  CHECK_REJECTS(first.change_client_float(x > 0, second), "change_client_float: the tensor is bool[2]");
  CHECK_REJECTS(second.change_client_float(x, first),
                "change_client_float: a tensor on cpu:0 cannot be used on cpu:1");
  CHECK_THROWS_WITH(to_device(Tensor(), Device::cpu(1)), Contains("undefined"));
  CHECK_THROWS_WITH(to_device(x, Device::cpu(99)), Contains("there is no cpu:99"));
}

TEST_CASE("resharding keeps every element when the splits are uneven", "[.moves][sharding]") {
  std::vector<Device> devices = local_devices();
  devices.insert(devices.end(), {Device::cpu(1), devices[0]});
  std::vector<Sharding> layouts;
  for (const int count : {1, 3, 4}) {
    for (const std::optional<int> axis : {std::optional<int>(), {0}, {1}}) {
      layouts.push_back({{devices.end() - count, devices.end()}, axis});
    }
  }
  const Tensor x = counting({7, 3});
  for (std::size_t i = 0; i < layouts.size() * layouts.size(); ++i) {
    if (device().type != DeviceType::cpu && !is_sampled(i, 7)) continue;
    const Sharding& layout = layouts[i % layouts.size()];
    const ShardedTensor after = reshard(shard(x, layouts[i / layouts.size()]), layout);
    const std::int64_t count = std::ssize(layout.devices);
    std::int64_t start = 0;
    for (std::int64_t part = 0; part < count; ++part) {
      Tensor expected = x;
      if (layout.axis) {
        const std::int64_t size = x.size(*layout.axis);
        const std::int64_t length = (size / count) + (part < size % count ? 1 : 0);
        expected = slice(x, *layout.axis, start, start + length);
        start += length;
      }
      CHECK(after.shards[part].device() == layout.devices[part]);
      CHECK(text(after.shards[part]) == text(expected));
    }
    CHECK(text(unshard(after, device())) == text(x));
  }
}

}  // namespace
}  // namespace frit::test
