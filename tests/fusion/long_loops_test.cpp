// Loops that never read, or never repeat, stay within bounds on memory and on compiles.

#include <random>

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

std::int64_t peak_mebibytes() { return allocator_stats(device()).peak_bytes_in_use >> 20; }

/// A recurrence over a batch that shrinks at random steps, with its values worked out beside it.
class RaggedLoop {
 public:
  void run_and_check(int steps) {
    Tensor state = zeros({max_batch, width}, DType::f32, device());
    std::vector<Tensor> finished;
    Values expected;
    double value = 0;
    for (int step = 0; step < steps; ++step) {
      const Tensor dead = exp(state);
      state = matmul(state, average_) + 1;
      for (int i = 0; i < 6; ++i) state = abs(state * 2) / 2;
      ++value;
      if (state.size(0) == 1 || random_() % 8 != 0) continue;
      finished.push_back(slice(slice(state, 0, -1), 1, 0, 1) * 1);
      expected.push_back(value);
      state = slice(state, 0, 0, -1);
    }
    finished.push_back(slice(slice(state, 0, -1), 1, 0, 1));
    expected.push_back(value);
    REQUIRE(values(concatenate(finished, 0)) == expected);
  }

 private:
  static constexpr int max_batch = 12;
  static constexpr int width = 4;

  Tensor average_ = tensor(Values(width * width, 1.0 / width), {width, width});
  std::mt19937 random_{1};
};

}  // namespace

TEST_CASE("child: a tensor grows by concatenation", "[.child]") {
  constexpr std::int64_t start = 2048;
  Tensor x = zeros({1, 4, start, 64}, DType::f32, device());
  constexpr int steps = 600;
  for (int step = 0; step < steps; ++step) x = concatenate({x, slice(x, 2, -1) + 1}, 2);
  CHECK(max(x).item<float>() == static_cast<float>(steps));
  CHECK(peak_mebibytes() < 48);  // All of the values would take 1,400.
}

TEST_CASE("child: each link of a chain has a reader", "[.child]") {
  Tensor x = ones({128, 1024}, DType::f32, device());
  Tensor total = zeros({128}, DType::f32, device());
  for (int step = 0; step < 48; ++step) {
    x = exp(tanh(x * 0.5));
    total = total + select(cumsum(x, 1), 1, -1);
  }
  CHECK(min(total).item<float>() > 48 * 1024);
  CHECK(peak_mebibytes() < 12);  // All of the links would take 24, and so would their scans.
}

TEST_CASE("a band does not keep what a loop has dropped", "[fusion][long_loops]") {
  const ChildResult child = run_child("child: a tensor grows by concatenation");
  INFO(child.output);
  CHECK(child.status == 0);
}

TEST_CASE("a kernel does not keep what a loop has dropped", "[device][long_loops]") {
  const ChildResult child = run_child("child: each link of a chain has a reader");
  INFO(child.output);
  CHECK(child.status == 0);
}

TEST_CASE("windows that never repeat stop compiling, and those that do are planned whole again",
          "[device][long_loops][large]") {
  const StreamGuard guard(Stream::named("ragged"));
  RaggedLoop loop;
  const auto run = [&](int rounds) {
    return count([&] {
      for (int round = 0; round < rounds; ++round) loop.run_and_check(60 + (round * 7 % 40));
      return std::vector<Tensor>();
    });
  };
  run(80);
  const Stats later = run(40);
  CHECK(later.compiles <= 2);
  CHECK(later.plan_hits > 50 * later.plan_misses);

  const Tensor x = vector({1});
  const auto chain = [&] {
    Tensor y = x;
    for (int i = 0; i < 200; ++i) y = y + 1;
    return y;
  };
  CHECK(kernels(chain) > 1);
  for (int round = 0; round < 200; ++round) kernels(chain);
  CHECK(kernels(chain) == 1);
}

TEST_CASE("a failure inside a window that runs in pieces names its own op", "[device][long_loops][large]") {
  const StreamGuard guard(Stream::named("ragged and failing"));
  RaggedLoop loop;
  for (int round = 0; round < 40; ++round) loop.run_and_check(50);
  Tensor x = vector({1, 2});
  for (int i = 0; i < 150; ++i) x = x + 1;
  const Tensor bad = gather(x, 0, vector({2}, DType::i64)) + 1;
  CHECK(values(x) == Values{151, 152});
  CHECK_THROWS_WITH(bad.read(), Catch::Contains("in op 151 of its window"));
}

}  // namespace frit::test
