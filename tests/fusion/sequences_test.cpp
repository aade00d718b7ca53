// Sorts, selections, scans and scatters, at the lengths where their algorithms change.

#include <algorithm>
#include <numeric>
#include <random>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;
using Positions = std::vector<std::int64_t>;
using enum DType;

/// Of many magnitudes, with ties, both zeros, infinities and NaN.
Values awkward(std::int64_t count) {
  std::mt19937 random(count);
  const Values special = {0.0, -0.0, infinity, -infinity, not_a_number, 1, 1, -3};
  Values all(count);
  for (double& value : all) {
    const double significand = static_cast<int>(random() % 2001) - 1000;
    value = random() % 8 == 0 ? special[random() % special.size()]
                              : std::ldexp(significand, random() % 6 * 9 - 20.0);
  }
  return all;
}

/// The positions of a stable sort on the host, in which NaN is the greatest.
Values host_argsort(const Values& keys, Order order) {
  Values positions(keys.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::sort(positions, [&](double i, double j) {
    const double a = keys[static_cast<std::size_t>(order == Order::ascending ? i : j)];
    const double b = keys[static_cast<std::size_t>(order == Order::ascending ? j : i)];
    if (a == b || (std::isnan(a) && std::isnan(b))) return i < j;
    return a < b || std::isnan(b);
  });
  return positions;
}

}  // namespace

TEST_CASE("the reference sorts rightly for every length and k", "[device][sorting]") {
  const ModeGuard compiles_nothing(ExecutionMode::reference);
  for (int length = 0; length <= (full() ? 70 : 20); ++length) {
    const Order order = length % 3 == 0 ? Order::descending : Order::ascending;
    const Tensor x = sample({length}, length % 2 == 0 ? i32 : i64, length) >> 5;
    const Values expected = host_argsort(values(x), order);
    for (int k = 0; k <= length; ++k) {
      CAPTURE(length, k);
      REQUIRE(values(top_k(x, k, 0, order).indices) == Values(expected.begin(), expected.begin() + k));
    }
  }
}

TEST_CASE("sorting is stable on every dtype, with NaN greatest", "[device][sorting]") {
  for (const DType dtype : all_dtypes) {
    CAPTURE(name_of(dtype));
    const bool on_device = full() || dtype == f32 || dtype == u64;
    const ModeGuard guard(on_device ? client().execution_mode() : ExecutionMode::reference);
    const Tensor x =
        vector({0, not_a_number, -0.0, 3, -infinity, 1e-40, -not_a_number, infinity, -2, 3, -7}, dtype);
    for (const Order order : {Order::ascending, Order::descending}) {
      CHECK(values(argsort(x, 0, order)) == host_argsort(values(x), order));
    }
  }
}

TEST_CASE("sort and top_k work along any axis", "[device][sorting]") {
  const Tensor x = tensor({3, -0.0, 1, 9, 2, 0}, {3, 2});
  CHECK(text(sort(x, 0)) == "f32[3,2] 1 -0 2 0 3 9");
  const auto [best, positions] = top_k(transpose(x), 2);
  CHECK(text(best) == "f32[2,2] 3 2 9 -0");
  CHECK(text(positions) == "i64[2,2] 0 2 1 0");
  CHECK_REJECTS(top_k(x, 3), "top_k: cannot take 3 from axis 1 of f32[3,2]");
  CHECK_REJECTS(sort(x, 2), "sort: axis 2 is out of range for f32[3,2]");
}

TEST_CASE("sorts and selections agree with a stable sort on the host", "[device][sorting]") {
  const DType dtype = GENERATE(f32, f64);
  const std::int64_t longest = device().type == DeviceType::cpu ? 150'001 : 5000;
  for (const std::int64_t length : Positions{1, 2, 21, 127, 128, 1024, 1025, longest}) {
    CAPTURE(dtype, length);
    const Values keys = awkward(length);
    const Tensor x = vector(keys, dtype);
    for (const Order order : {Order::ascending, Order::descending}) {
      const Values expected = host_argsort(keys, order);
      for (const std::int64_t k : Positions{1, 7, 256, 257, length / 2, length}) {
        if (k > length) continue;
        CAPTURE(k);
        CHECK((values(top_k(x, k, 0, order).indices) == Values(expected.begin(), expected.begin() + k)));
      }
    }
    const Values expected = host_argsort(keys, Order::ascending);
    for (const std::int64_t place : Positions{0, length / 3, length / 2, length - 1})
      CHECK(values(argselect(x, 0, frit::full({1}, place, i64, device()))) == Values{expected[place]});
  }
}

TEST_CASE("the least few are found when each key is less than all before it", "[device][sorting]") {
  CHECK(text(top_k(counting({3000}), 3).indices) == "i64[3] 2999 2998 2997");
}

TEST_CASE("the cost of the first few counts no more results than those", "[device][sorting]") {
  const Tensor x = sample({3, 100});
  Tensor first;
  const std::vector<PlanExplanation> plans = explain(device(), [&] { first = top_k(x, 4).indices; });
  CHECK(plans.back().kernels.back().form == "sort");
  CHECK(plans.back().kernels.back().cost.output_bytes == 3 * 4 * 8);
}

TEST_CASE("a sort takes any axis, strides and dtype", "[device][sorting]") {
  const DType dtype = GENERATE(boolean, i8, u32, u64, bf16);
  const Tensor x = strided_sample({3, 131, 5}, dtype);
  const Tensor places = sample_indices({3, 1, 5}, 131);
  check_against_reference([&] {
    return Tensors{argsort(x, 0), sort(x, 1, Order::descending), top_k(x, 1, 1).indices,
                   top_k(x, 2, 2).values};
  });
  CHECK(values(argselect(x, 1, places)) == values(gather(argsort(x, 1), 1, places)));
}

TEST_CASE("a selection names what is wrong with its places", "[device][sorting]") {
  for (const double length : {5, 200}) {
    const Tensor x = sample({static_cast<std::int64_t>(length)});
    CHECK_THROWS_WITH(argselect(x, 0, vector({length}, i64)).read(), Catch::Contains("out of range"));
  }
  CHECK_REJECTS(argselect(sample({5}), 0, vector({1, 2}, i64)),
                "argselect: the places i64[2] must be integers of the rank of f32[5], with one along axis 0");
  const Tensor keys = sample({5}, u32);
  const Dims longer = {6};
  CHECK_REJECTS(
      client().register_op(Stream::current(),
                           {.code = OpCode::argsort, .inputs = {keys}, .shape = &longer, .axes = 1}),
      "argsort(u32[5]): the shape [6] is not its own, cut short along axis 0");
}

TEST_CASE("every scatter has the bits of the reference, however many write to one place",
          "[device][scatter]") {
  const DType dtype = GENERATE(i8, i32, u64, bf16, f32);
  const auto [length, width, places] =
      GENERATE(table<int, int, int>({{5, 3, 2}, {1500, 1, 7}, {40, 37, 30}}));
  CAPTURE(dtype, length, width, places);
  const Tensor terms =
      is_float(dtype) ? 1 + (sample({length, width}, dtype) / 7) : sample({length, width}, dtype);
  const Tensor of_rows = sample_indices({length, 1}, places);
  const Tensor of_elements = sample_indices({length, width}, places, i32);
  check_against_reference([&, width = width, places = places] {
    Tensors results;
    for (const auto write : {scatter, scatter_add, scatter_multiply, scatter_min, scatter_max}) {
      for (const Tensor& index : {of_rows, of_elements})
        write(results.emplace_back(sample({places, width}, dtype, 1)), 0, index, terms);
    }
    return results;
  });
}

TEST_CASE("a long scatter reports a bad index", "[device][scatter]") {
  const DType dtype = GENERATE(i32, f32);
  const Tensor destination = zeros({9}, dtype, device());
  scatter_add(destination, 0, where(counting({100}) == 60, 77, sample_indices({100}, 9)), 1);
  CHECK_THROWS_WITH(destination.read(), Catch::Contains("77"));
}

TEST_CASE("a gather of rows fuses into the sum that reads it", "[device][scatter]") {
  const Tensor table = sample({50, 40});
  const Tensor bags = sample_indices({9, 30}, 50);
  client().sync();
  CHECK(kernels([&] { return sum(embedding(table, bags), 1); }) == 1);
  check_against_reference([&] { return Tensors{sum(embedding(table, bags), 1)}; }, 1e-6);
}

TEST_CASE("flat_nonzero lists the positions that are set", "[device][scatter]") {
  CHECK(text(flat_nonzero(tensor({0, 3, not_a_number, -0.0, 0, 1}, {2, 3}))) == "i64[3] 1 2 5");
  CHECK(text(flat_nonzero(vector({1}))) == "i64[1] 0");
  CHECK(text(flat_nonzero(vector({0, 0}))) == "i64[0]");
  CHECK(text(flat_nonzero(vector({}))) == "i64[0]");
  CHECK((values(flat_nonzero(counting({20'000}, i32) % 3 == 1)) == values((counting({6667}, i64) * 3) + 1)));
}

TEST_CASE("scans are right across the ends of warps, teams and blocks", "[device][scan]") {
  const Dims shape = GENERATE(Dims{70, 17}, Dims{3, 129}, Dims{2, 1027}, Dims{2, 17'137});
  const DType dtype = GENERATE(u8, i64, f32);
  CAPTURE(shape, dtype);
  const Tensor x = sample(shape, dtype);
  check_against_reference([&] {
    const Tensor kept = x + 1;
    return Tensors{cumsum(x, 1), cummax(kept, 1), kept, cummin(clone(transpose(x)), 0),
                   cumsum(flip(x, 1), 1)};
  });
}

TEST_CASE("lanes that lie two apart or backwards end where their tensor does", "[device][fusion]") {
  const DType dtype = GENERATE(boolean, bf16, f32, i64);
  for (const std::int64_t length : {15, 63, 64, 255}) {
    const Tensor x = sample({3, length}, dtype);
    check_against_reference([&] {
      const Tensor apart = slice(x, 1, 0, to_end, 2);
      return Tensors{clone(apart), max(apart, 1), max(apart, 0), maximum(flip(x, 1), x)};
    });
  }
}

}  // namespace frit::test
