#include <algorithm>
#include <numbers>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using enum DType;

constexpr std::int64_t draws = 4000;

/// The Kolmogorov-Smirnov distance from a distribution, scaled so that a true sample passes 2 once in 1,500.
double distance_from(Values sample, const std::function<double(double)>& share_below) {
  std::ranges::sort(sample);
  const auto count = static_cast<double>(sample.size());
  double distance = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    distance = std::max(distance, std::abs(share_below(sample[i]) - (static_cast<double>(i) / count)));
  }
  return distance * std::sqrt(count);
}

TEST_CASE("a random value depends on seed, counter and position alone", "[device][ops]") {
  const auto draw = [](Generator generator, const Dims& shape) {
    return values(uniform(generator, shape, f32, device()));
  };
  Generator generator{.seed = 7};
  const Values first = values(uniform(generator, {24}, f32, device()));
  CHECK(generator.counter == 1);
  CHECK(draw({7, 0}, {2, 3, 4}) == first);
  CHECK(draw({7, 0}, {5}) == Values(first.begin(), first.begin() + 5));
  CHECK(draw({7, 1}, {24}) != first);
  CHECK(draw({8, 0}, {24}) != first);
  const Stats work = count([&] { return std::vector{uniform(generator, {24}, f32, device())}; });
  CHECK(work.kernels_launched == 1);
  CHECK(work.compiles == 0);
  check_against_reference([] {
    Generator same{.seed = 7};
    return std::vector{uniform(same, {70}, f64, device()), random_integers(same, {70}, -9, 9, i8, device())};
  });
}

TEST_CASE("uniform and normal have their distributions in every float dtype", "[device][ops]") {
  Generator generator{.seed = 1};
  for (const DType dtype : {f32, f64, f16, bf16}) {
    CAPTURE(name_of(dtype));
    const Tensor flat = uniform(generator, {draws}, dtype, device());
    const Tensor bell = normal(generator, {draws}, dtype, device());
    CHECK((flat.dtype() == dtype && bell.dtype() == dtype));
    CHECK(std::ranges::all_of(values(flat), [](double x) { return x >= 0 && x < 1; }));
    CHECK(distance_from(values(flat), [](double x) { return x; }) < 2);
    CHECK(std::ranges::all_of(values(bell), [](double x) { return std::isfinite(x); }));
    CHECK(distance_from(values(bell), [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }) < 2);
  }
  CHECK(generator.counter == 8);
}

TEST_CASE("bernoulli and random_integers have their distributions", "[device][ops]") {
  Generator generator{.seed = 2};
  const auto hits = [](const Tensor& x, double value) { return std::ranges::count(values(x), value); };
  // The margins are four standard deviations.
  CHECK(hits(bernoulli(generator, {draws}, 0.25, device()), 1) == Approx(1000).margin(110));
  CHECK(hits(bernoulli(generator, {draws}, 0, device()), 1) == 0);
  CHECK(hits(bernoulli(generator, {draws}, 1, device()), 1) == draws);
  const Values counts = values(sum(bernoulli(generator, expand(vector({0, 0.75, 1}, f16), {draws, 3})), 0));
  CHECK((counts[0] == 0 && counts[2] == draws));
  CHECK(counts[1] == Approx(3000).margin(110));

  const Tensor dice = random_integers(generator, {draws}, -1, 3, i16, device());
  CHECK(text(stack({min(dice), max(dice)})) == "i16[2] -1 2");
  for (const double face : {-1, 0, 1, 2}) CHECK(hits(dice, face) == Approx(1000).margin(110));
  const Tensor wide =
      random_integers(generator, {draws}, std::numeric_limits<std::int64_t>::min(), to_end, i64, device());
  CHECK(distance_from(values(wide), [](double x) { return (x * 0x1p-64) + 0.5; }) < 2);
}

TEST_CASE("a rejected draw leaves the generator as it was", "[device][ops]") {
  Generator generator;
  CHECK_REJECTS(uniform(generator, {2}, i32), "uniform: it needs a floating-point dtype, not i32");
  CHECK_REJECTS(normal(generator, {-2}, f32, device()), "the shape [-2] has a negative size");
  CHECK_REJECTS(bernoulli(generator, {2}, 1.5), "bernoulli: 1.5 is not a probability");
  CHECK_REJECTS(random_integers(generator, {2}, 3, 3), "random_integers: the range [3, 3) is empty");
  CHECK_REJECTS(random_integers(generator, {2}, 0, 257, u8),
                "random_integers: u8 is not an integer dtype that holds [0, 257)");
  CHECK(generator.counter == 0);
}

}  // namespace
}  // namespace frit::test
