// A weight that the CPU has packed must never be stale, change a bit, or stand in a tensor's way.

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

constexpr std::int64_t weight_bytes = 160 * 70 * 4;

std::int64_t bytes_in_use() { return allocator_stats(Device::cpu()).bytes_in_use; }

class Layer {
 public:
  explicit Layer(Tensor weight = sample({160, 70})) : weight(std::move(weight)) {}

  Values run() const { return values(linear(x, weight)); }
  /// With a copy of the weight, which has never been packed.
  Values expected() const { return values(linear(x, tensor(values(weight), weight.shape()))); }

  /// Returns how much memory that took.
  std::int64_t warm_up() const {
    client().sync();
    const std::int64_t before = bytes_in_use();
    for (int i = 0; i < 4; ++i) run();
    return bytes_in_use() - before;
  }

  Tensor x = sample({9, 70}, DType::f32, 1);
  Tensor weight;
};

}  // namespace

TEST_CASE("a packed weight gives the same bits", "[fusion][packed]") {
  if (device().type != DeviceType::cpu) return;
  const auto check = [](const std::function<Tensor()>& product) {
    const Values first = values(product());
    const std::int64_t before = bytes_in_use();
    for (int i = 0; i < 3; ++i) CHECK(values(product()) == first);
    CHECK(bytes_in_use() > before);
  };
  for (const DType dtype : {DType::f32, DType::f64, DType::i32}) {
    for (const std::int64_t rows : {2, 13, 500}) {
      const Tensor x = sample({rows, 1100}, dtype) / 3;
      const Tensor weight = sample({83, 1100}, dtype, 1);
      const Tensor backwards = sample({1100, 150}, dtype, 2);
      check([&] { return linear(cast(x, dtype), weight); });
      check([&] { return matmul(cast(x, dtype), flip(slice(backwards, 1, 3, to_end, 2), 0)); });
    }
  }
  const Tensor image = sample({2, 130, 6, 5}) / 3;
  const Tensor filter = sample({130, 130, 3, 3}, DType::f32, 1);
  check([&] { return convolution(image, filter, {}, {.padding = {1}}); });
  client().clear_caches();
  check([&] { return transposed_convolution(image, filter, {}, {.stride = {2}}); });
}

TEST_CASE("a packed weight goes with any write", "[packed]") {
  if (device().type != DeviceType::cpu) return;
  const Layer layer;
  const Values before = layer.run();
  REQUIRE(layer.warm_up() >= weight_bytes);

  SECTION("through a view") { assign(slice(transpose(layer.weight), 0, 5, 6), 3); }
  SECTION("of all of it") { layer.weight -= layer.weight / 4; }
  SECTION("a scatter") { scatter(layer.weight, 0, sample_indices({2, 70}, 160), ones({2, 70})); }
  SECTION("on another stream") {
    const StreamGuard other(CPUGraphBackend::new_stream());
    layer.weight += 1;
  }
  SECTION("on the reference interpreter") {
    const ModeGuard mode(ExecutionMode::reference);
    layer.weight += 1;
    client().sync();
  }
  SECTION("by a custom op") {
    client().register_op(Stream::current(), {"poke", {}, {layer.weight}},
                         [](const OperationContext& context) { context.writes[0].data<float>()[7] = 9; });
  }
  SECTION("of a collective's result") {
    assign(layer.weight, all_reduce(client().ensure_collective_init({device()}), layer.weight * 2));
  }
  SECTION("through its address, at any later time") {
    float* const memory = client().resolve_tensor_float(layer.weight).data<float>();
    layer.warm_up();
    memory[7] = 9;
  }
  const Values after = layer.run();
  CHECK(after == layer.expected());
  CHECK(after != before);
}

TEST_CASE("a window that writes a weight does not read its packed copy", "[packed]") {
  if (device().type != DeviceType::cpu) return;
  const Layer layer;
  layer.warm_up();
  for (int step = 0; step < 5; ++step) {
    assign(select(layer.weight, 0, step), step);
    const Values got = layer.run();
    CHECK(got == layer.expected());
  }
}

TEST_CASE("a graph's replay sees its own writes to a weight", "[packed][graphs]") {
  if (device().type != DeviceType::cpu) return;
  const Layer layer;
  const CPUGraphBackend graphs;
  const CapturedGraph graph = graphs.create_graph();
  Tensor y;
  {
    const GraphCapture capture = graphs.capture(graph);
    std::vector<Tensor> earlier;
    for (int window = 0; window < 4; ++window) {
      earlier.push_back(linear(layer.x, layer.weight));
      client().flush_queue();
    }
    layer.weight += 1;
    client().flush_queue();
    y = linear(layer.x, layer.weight);
  }
  for (int replay = 0; replay < 3; ++replay) {
    graph.replay();
    CHECK(values(y) == layer.expected());
    layer.warm_up();
  }
}

TEST_CASE("adopted memory is never packed", "[packed]") {
  if (device().type != DeviceType::cpu) return;
  std::vector<float> memory(weight_bytes / 4, 1);
  const Layer layer({client().register_tensor_handle({memory.data(), weight_bytes}), DType::f32,
                     Layout::contiguous({160, 70})});
  CHECK(layer.warm_up() == 0);
  memory[7] = 9;
  CHECK(layer.run() == layer.expected());
}

TEST_CASE("a weight that is trained is never packed", "[packed]") {
  if (device().type != DeviceType::cpu) return;
  const Layer layer;
  const std::int64_t before = bytes_in_use();
  for (int step = 0; step < 5; ++step) {
    layer.run();
    CHECK(bytes_in_use() == before);
    layer.weight += 1;
    client().sync();
  }
}

TEST_CASE("packed weights make room for tensors, and go with the caches", "[packed]") {
  if (device().type != DeviceType::cpu) return;
  client().clear_caches();
  const Layer layer;
  const std::int64_t unpacked = bytes_in_use();
  const std::int64_t packed_bytes = layer.warm_up();
  REQUIRE(packed_bytes >= weight_bytes);
  client().clear_caches();
  CHECK(bytes_in_use() == unpacked);

  layer.warm_up();
  const std::int64_t limit = allocator_stats(device()).bytes_limit;
  set_bytes_limit(device(), unpacked + packed_bytes);
  CHECK_NOTHROW(values(ones({weight_bytes / 8})));
  CHECK(layer.warm_up() == 0);
  set_bytes_limit(device(), limit);
}

}  // namespace frit::test
