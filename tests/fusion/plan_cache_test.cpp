#include "fusion/size.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

Stats count_from_cold(const std::function<void()>& work) {
  client().sync_all();
  client().clear_caches();
  return count([&] { return work(), Tensors{}; });
}

}  // namespace

TEST_CASE("a size program fits the inputs that lead to the same decisions", "[fusion]") {
  const std::vector<std::int64_t> planned = {6, 6, 9, 1};
  fusion::SizeRecorder recorder(planned);
  const fusion::Size rows = recorder.input(0);
  const fusion::Size columns = recorder.input(2);
  REQUIRE((rows == recorder.input(1)));
  REQUIRE((rows < columns));
  const fusion::Register area = recorder.place_of(rows * columns * recorder.input(3));
  const fusion::SizeProgram program = recorder.finish();

  std::vector<std::int64_t> registers;
  REQUIRE(program.evaluate(std::vector<std::int64_t>{4, 4, 50, 1}, registers));
  CHECK(registers[area] == 200);
  CHECK_FALSE(program.evaluate(std::vector<std::int64_t>{4, 5, 50, 1}, registers));
  CHECK_FALSE(program.evaluate(std::vector<std::int64_t>{50, 50, 4, 1}, registers));
  CHECK_FALSE(program.evaluate(std::vector<std::int64_t>{4, 4, 50, 2}, registers));
}

TEST_CASE("a changing scalar compiles and plans once", "[device][fusion]") {
  const Tensor x = vector({1, 1, 1});
  const Stats work = count_from_cold([&] {
    for (int k = 0; k < 2000; ++k) {
      const Tensor y = x * k + 1;
      if (y.to_vector<float>()[2] != static_cast<float>(k + 1)) FAIL("wrong for " << k);
    }
  });
  CHECK(work.compiles == 1);
  CHECK(work.plan_misses == 1);
  CHECK(work.plan_hits == 1999);
  CHECK(work.ops == 4000);
  CHECK(work.kernels_launched == 2000);
}

TEST_CASE("a growing length compiles and plans a handful of times", "[device][fusion]") {
  const Stats work = count_from_cold([&] {
    for (int length = 1; length <= 2000; length += length < 100 ? 1 : 19) {
      const Tensor y = arange(length, DType::f32, device()) * 2 + 1;
      if (y.to_vector<float>().back() != static_cast<float>((2 * length) - 1)) FAIL("wrong for " << length);
    }
  });
  CHECK(work.compiles <= 2);
  CHECK(work.plan_misses <= 3);
}

TEST_CASE("a plan is not reused where its views overlap differently", "[device][fusion]") {
  const auto shifted = [](std::int64_t from, std::int64_t to) {
    const Tensor x = counting({400});
    assign(slice(x, 0, to, to + 150), slice(x, 0, from, from + 150) + 1);
    return values(slice(x, 0, to, to + 150));
  };
  for (const auto [from, to] :
       {std::array{7, 200}, {7, 8}, {7, 7}, {9, 210}, {8, 7}, {7, 156}, {7, 157}, {200, 3}}) {
    CAPTURE(from, to);
    CHECK(shifted(from, to) == values(counting({150}) + (from + 1)));
  }
}

TEST_CASE("which results are held is part of the key", "[device][fusion]") {
  const Tensor x = vector({1, 2});
  for (const bool holds_middle : {false, true, false}) {
    Tensor middle = x + 1;
    const Tensor last = middle * 2;
    if (!holds_middle) middle = {};
    CHECK(values(last) == Values{4, 6});
    if (holds_middle) CHECK(values(middle) == Values{2, 3});
  }
}

TEST_CASE("two long chains of writes merge step by step", "[device][fusion][large]") {
  const StreamGuard with_no_history(Stream::named("two long chains"));
  const Tensor source = counting({64, 4});
  const Tensor first = empty_like(source);
  const Tensor second = empty_like(source);
  const Stats work = count([&] {
    for (int i = 0; i < 500; ++i) {
      assign(select(first, 0, i % 64), select(source, 0, i % 64));
      assign(select(second, 0, i % 64), select(source, 0, i % 64));
    }
    return Tensors{};
  });
  CHECK(work.kernels_launched == 500);
  CHECK(values(first + second) == values(source * 2));
}

TEST_CASE("a loop that never syncs settles on a few windows", "[device][fusion][large]") {
  const int period = GENERATE(7, 97, 1009);
  CAPTURE(period);
  const StreamGuard with_no_history(Stream::named("period " + std::to_string(period)));
  Tensor x = vector({0, 0}, DType::i32);
  const int rounds = 60'000 / period;
  const Stats work = count_from_cold([&] {
    for (int round = 0; round < rounds; ++round) {
      for (int i = 1; i < period; ++i) x = x + 1;
      x = x - 1;
    }
  });
  CHECK(values(x) == Values(2, rounds * (period - 2)));
  CHECK(work.plan_misses <= 4);
  CHECK(work.plan_hits >= 25);
}

}  // namespace frit::test
