#include <random>

#include <frit/frit.h>

#include "tests/harness/harness.h"
#include "tests/harness/samples.h"

// Only the CPU has bands. The sizes are large enough for threads to take the slices, and for each to take
// several turns.

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

/// The length of the band that each launch begins, or 0.
std::vector<int> band_lengths(const std::function<Tensors()>& program) {
  std::vector<int> lengths;
  Tensors results;
  for (const PlanExplanation& plan : explain(device(), [&] { results = program(); })) {
    for (const KernelExplanation& kernel : plan.kernels) lengths.push_back(kernel.band_length);
  }
  return lengths;
}

/// `explain` launches kernels one by one, so it gives the results without bands.
void check_same_bits(const std::function<Tensors()>& program) {
  Tensors expected;
  explain(device(), [&] { expected = program(); });
  const Tensors actual = program();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    CHECK(relative_error(actual[i].read(), expected[i].read()) == 0);
  }
}

}  // namespace

TEST_CASE("layers and recurrences run as one band", "[fusion]") {
  const Tensor q = sample({37, 131, 19});
  const Tensor k = sample({37, 131, 19}, DType::f32, 1);
  const Tensor w = sample({64, 128}, DType::f32, 2);
  const Tensor h = sample({48, 64}, DType::f32, 3);
  client().sync();

  const auto layers = [&] { return Tensors{matmul(layer_norm(matmul(q, transpose(k))), k)}; };
  CHECK(band_lengths(layers) == std::vector{3, 0, 0});
  check_same_bits(layers);

  const auto recur = [&] {
    Tensor state = h;
    for (int step = 0; step < 6; ++step) {
      const Tensor gates = matmul(state, w);
      state = tanh(slice(gates, 1, 0, 64)) * sigmoid(slice(gates, 1, 64));
    }
    return Tensors{state};
  };
  CHECK(band_lengths(recur).front() == 12);
  check_same_bits(recur);
}

TEST_CASE("a kernel that reads other slices ends a band", "[fusion]") {
  const Tensor x = sample({400, 32});
  const Tensor w = sample({32, 400}, DType::f32, 1);
  client().sync();
  const auto then = [&](const std::function<Tensor(const Tensor&)>& read) {
    const auto program = [&] {
      const Tensor product = matmul(x, w);
      return Tensors{product, read(product)};
    };
    check_same_bits(program);
    return band_lengths(program).front();
  };
  CHECK(then([](const Tensor& y) { return y + flip(y, 1); }) == 2);
  CHECK(then([](const Tensor& y) { return y + flip(y, 0); }) == 0);
  CHECK(then([](const Tensor& y) { return y + transpose(y); }) == 0);
  CHECK(then([](const Tensor& y) { return y + slice(y, 0, 0, 1); }) == 0);
  CHECK(then([](const Tensor& y) { return y + index_select(y, 0, sample_indices({400}, 400)); }) == 0);
}

TEST_CASE("random chains have the same bits in bands as launch by launch", "[fusion]") {
  int banded = 0;
  const int seeds = full() ? 200 : 16;
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    const auto program = [&] {
      std::mt19937 engine(seed);
      const std::int64_t batch = 8 + (engine() % 30);
      const std::int64_t side = 96;
      Tensors values = {sample({batch, side, side}, DType::f32, seed) * 1};
      for (int step = 0; step < 8; ++step) {
        Tensor x = values.back();
        const Tensor y = values[engine() % values.size()];
        switch (engine() % 8) {
          case 0: x = matmul(x, y) * 0.1; break;
          case 1: x = softmax(x, -1) + y; break;
          case 2: x = x - mean(y, 1, true); break;
          case 3: x = x + transpose(y); break;
          case 4: x = x + flip(y, 0); break;
          case 5: x = concatenate({slice(y, 2, 40), slice(x, 2, 0, 40)}, 2); break;
          case 6: assign(slice(x, 1, 46), slice(y, 1, 0, 50)); break;
          default: assign(slice(x, 0, 1), slice(y, 0, 0, batch - 1));
        }
        values.push_back(x);
        if (engine() % 2 == 0) values.erase(values.begin());
      }
      return values;
    };
    check_same_bits(program);
    if (std::ranges::max(band_lengths(program)) > 0) ++banded;
  }
  CHECK(banded > seeds / 2);
}

}  // namespace frit::test
