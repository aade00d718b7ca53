// Handles on one piece of memory.

#include <random>

#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

/// Device memory that starts as 0, 1, 2, ..., and any number of handles on its parts.
class Memory {
 public:
  explicit Memory(std::int64_t size)
      : owner_(counting({size})), data_(client().resolve_tensor_float(owner_).data<float>()) {}

  const Tensor& resolved() const { return owner_; }

  Tensor adopt(std::int64_t first, std::int64_t count) const {
    return {client().register_tensor_handle({data_ + first, count * 4, [owner = owner_](void*) {}}),
            DType::f32, Layout::contiguous({count})};
  }

 private:
  Tensor owner_;
  float* data_;
};

}  // namespace

TEST_CASE("a write through one handle is seen through another", "[device][client][aliases]") {
  const Memory memory(4);
  const Tensor a = memory.adopt(1, 1);
  const Tensor b = memory.adopt(1, 1);
  const Tensor before = b * 1;
  a += 10;
  CHECK(values(a + b) == Values{22});
  CHECK(values(before) == Values{1});
  memory.resolved() *= 2;
  CHECK(values(b) == Values{22});
  assign(memory.adopt(2, 2), -1);
  CHECK(values(memory.resolved()) == Values{0, 22, -1, -1});
}

TEST_CASE("an op reads its input before it writes over it through another handle",
          "[device][client][aliases]") {
  constexpr int size = 300;
  const Memory memory(size + 1);
  assign(memory.adopt(1, size), memory.adopt(0, size));
  CHECK(values(memory.adopt(1, size)) == values(counting({size})));
}

TEST_CASE("handles on separate parts of one buffer still fuse", "[device][client][aliases]") {
  std::array<float, 4> buffer = {1, 2, 3, 4};
  const GlobalFusionClient cpu;
  const auto half = [&](int first) {
    return Tensor(cpu.register_tensor_handle({&buffer[first], 8, nullptr}), DType::f32,
                  Layout::contiguous({2}));
  };
  const Tensor low = half(0);
  const Tensor high = half(2);
  const auto plans = explain(cpu.device(), [&] {
    low += 10;
    high += low;
  });
  CHECK(plans.size() == 1);
  CHECK(buffer == std::array<float, 4>{11, 12, 14, 16});
}

TEST_CASE("a failed write marks every handle on that memory", "[device][faults][aliases]") {
  const Memory memory(4);
  const Tensor a = memory.adopt(0, 2);
  const Tensor b = memory.adopt(1, 1);
  const Tensor apart = memory.adopt(2, 2);
  assign(a, gather(apart, 0, vector({0, 9}, DType::i64)));
  CHECK_THROWS_WITH(b.read(), Catch::Contains("index 9 is out of range"));
  CHECK(values(apart) == Values{2, 3});
  assign(a, 5);
  CHECK(values(b) == Values{5});
}

TEST_CASE("a replay keeps the order between handles on one memory", "[device][graphs][aliases]") {
  const Memory memory(2);
  const Tensor a = memory.adopt(0, 2);
  const Tensor b = memory.adopt(1, 1);
  const CapturedGraph graph = captured([&] {
    a += 1;
    b *= 2;
  });
  graph.replay();
  graph.replay();
  CHECK(values(a) == Values{2, 10});
}

TEST_CASE("random writes through overlapping handles on several streams keep their order",
          "[device][streams][aliases]") {
  constexpr int size = 24;
  constexpr int width = 8;
  std::mt19937 random(GENERATE(1, 2, 3));
  const Memory memory(size);
  Values expected = values(memory.resolved());
  std::vector<Tensor> handles;
  for (int first = 0; first + width <= size; ++first) handles.push_back(memory.adopt(first, width));
  for (int step = 0; step < 60; ++step) {
    const StreamGuard guard(Stream::named("alias " + std::to_string(random() % 3)));
    const std::size_t to = random() % handles.size();
    const std::size_t from = random() % handles.size();
    assign(handles[to], handles[from] + step);
    const Values before = expected;
    for (int i = 0; i < width; ++i) expected[to + i] = before[from + i] + step;
  }
  CHECK(values(memory.resolved()) == expected);
}

}  // namespace frit::test
