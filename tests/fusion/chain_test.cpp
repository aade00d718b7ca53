#include <frit/threads.h>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

struct Heads {
  Heads(const Dims& queries, const Dims& keys, DType dtype = DType::f32)
      : query(sample(queries, dtype)), key(sample(keys, dtype, 1)), value(sample(keys, dtype, 2)) {}

  Tensor scores() const { return matmul(query, transpose(key)) * 0.25; }

  Tensor query;
  Tensor key;
  Tensor value;
};

/// Checks the values, and returns the forms of the kernels.
std::string checked_forms(const std::function<Tensors()>& program, double tolerance = 1e-5) {
  check_against_reference(program, tolerance);
  Tensors results;
  std::string forms;
  for (const PlanExplanation& plan : explain(device(), [&] { results = program(); })) {
    for (const KernelExplanation& kernel : plan.kernels) forms += (forms.empty() ? "" : " ") + kernel.form;
  }
  return forms;
}

Tensor distances(const Tensor& scores) {
  return unsqueeze(arange(scores.size(-2), DType::i32, device()), 1) -
         arange(scores.size(-1), DType::i32, device());
}

}  // namespace

TEST_CASE("attention is one kernel at any size and dtype", "[device][fusion][chain]") {
  std::size_t index = 0;
  for (const auto [queries, keys, width] :
       {std::array{2, 2, 2}, {1, 70, 5}, {41, 41, 19}, {9, 300, 8}, {101, 131, 70}, {70, 33, 130}}) {
    for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f16}) {
      if (!is_sampled(index++, 3) && dtype != DType::f32) continue;
      CAPTURE(queries, keys, width, name_of(dtype));
      const Heads heads({2, queries, width}, {2, keys, width}, dtype);
      const auto program = [&] {
        return Tensors{attention(heads.query, heads.key, heads.value, {.causal = true})};
      };
      CHECK(checked_forms(program, tolerance_for(dtype)) == "chain");
    }
  }
}

TEST_CASE("any elementwise work on the scores stays in the chain", "[device][fusion][chain]") {
  const Heads heads({2, 53, 12}, {2, 290, 12});
  const Tensor bias = sample({53, 290}, DType::f32, 3);
  const Tensor padding =
      unsqueeze(arange(290, DType::i32, device()) < tensor({70, 290}, {2, 1}, DType::i32), 1);
  const std::vector<std::function<Tensor(const Tensor&)>> weightings = {
      [](const Tensor& x) { return softmax(tanh(x / 3) * 3); },
      [&](const Tensor& x) { return softmax(x + bias); },
      [&](const Tensor& x) { return softmax(where(padding, x, -infinity)); },
      [](const Tensor& x) { return softmax(where(abs(distances(x) + 230) < 20, x, -infinity)); },
      // This hides nothing.
      [](const Tensor& x) { return softmax(where(distances(x) >= 0, x, -2)); },
      [](const Tensor& x) { return softmax(where(distances(x) >= 0, x, -infinity) * -1); },
      [](const Tensor& x) {
        Generator generator = {.seed = 7};
        return softmax(x) * bernoulli(generator, x.shape(), 0.75, device()) / 0.75;
      },
      [](const Tensor& x) { return where(distances(x) >= 0, square(x), 0); },
  };
  for (std::size_t i = 0; i < weightings.size(); ++i) {
    CAPTURE(i);
    CHECK(checked_forms([&] { return Tensors{matmul(weightings[i](heads.scores()), heads.value)}; }) ==
          "chain");
  }
}

TEST_CASE("a chain takes its inputs in any layout, and the work on its results", "[device][fusion][chain]") {
  for (const std::int64_t queries : {1, 37}) {
    const Tensor query = strided_sample({3, queries, 10});
    const Tensor key = transpose(sample({3, 10, 45}, DType::f32, 1));
    const Tensor value = transpose(sample({3, 7, 45}, DType::f32, 2));
    const Tensor skip = sample({queries, 3, 7}, DType::f32, 3);
    CHECK(checked_forms([&] {
            const auto [output, log_sum_exp] = attention_with_log_sum_exp(query * 2, key + 1, abs(value));
            return Tensors{skip + transpose(output, 0, 1), log_sum_exp};
          }) == "chain");
  }
}

TEST_CASE("grouped heads share their keys in one kernel", "[device][fusion][chain]") {
  for (const std::int64_t queries : {1, 3, 30}) {
    const Heads heads({2, 6, queries, 8}, {2, 2, 50, 8});
    CHECK(checked_forms([&] {
            return Tensors{attention(heads.query, heads.key, heads.value, {.causal = true})};
          }) == "chain");
  }
}

TEST_CASE("a row that sees nothing gives zeros in attention, and NaN in a softmax",
          "[device][fusion][chain]") {
  const Heads heads({20, 4}, {300, 4});
  const Tensor mask =
      expand(unsqueeze(arange(20, DType::i32, device()) > 0, 1), {20, 300}) & (sample({20, 300}) > 0);
  client().sync();
  CHECK(values(select(attention(heads.query, heads.key, heads.value, {.mask = mask}), 0, 0)) == Values(4, 0));
  const auto plain = [&] { return matmul(softmax(where(mask, heads.scores(), -infinity)), heads.value); };
  CHECK(checked_forms([&] { return Tensors{plain()}; }) == "chain");
  const Tensor output = plain();
  CHECK(text(select(output, 0, 0)) == "f32[4] nan nan nan nan");
}

TEST_CASE("scores far apart, infinite or NaN give what a whole softmax does", "[device][fusion][chain]") {
  const Heads heads({12, 4}, {600, 4});
  for (const double special : {1e4, -1e30, infinity, not_a_number}) {
    const Tensor bias =
        arange(600, DType::f32, device()) * unsqueeze(arange(12, DType::f32, device()) - 6, 1);
    assign(slice(slice(bias, 0, 2, 4), 1, 300, 302), special);
    client().sync();
    CHECK(checked_forms([&] {
            return Tensors{matmul(softmax(heads.scores() + bias), heads.value)};
          }).starts_with("chain"));
  }
}

TEST_CASE("a tile that the mask hides is never read", "[device][fusion][chain]") {
  const Heads heads({20, 4}, {600, 4});
  const Tensor mask = arange(600, DType::i32, device()) < 100;
  const Values expected = values(attention(heads.query, heads.key, heads.value, {.mask = mask}));
  assign(slice(heads.value, 0, 256), not_a_number);
  client().sync();
  CHECK(values(attention(heads.query, heads.key, heads.value, {.mask = mask})) == expected);
}

TEST_CASE("a bad index is reported even where the mask hides it", "[device][fusion][chain]") {
  const Heads heads({20, 4}, {300, 4});
  const Tensor index = arange(300, DType::i64, device()) + 1;
  client().sync();
  const Tensor output =
      attention(heads.query, index_select(heads.key, 0, index), heads.value, {.mask = index < 9});
  CHECK_THROWS_WITH(output.read(), Catch::Contains("index 300 is out of range"));
}

TEST_CASE("one query splits long keys, of which whole chunks may be hidden", "[device][fusion][chain]") {
  for (const Dims& queries : {Dims{1, 6}, Dims{2, 5, 1, 6}}) {
    const Heads heads(queries, queries.size() == 2 ? Dims{3001, 6} : Dims{2, 1, 3001, 6});
    const Tensor mask = arange(3001, DType::i32, device()) > 1700;
    client().sync();
    const std::string forms = checked_forms([&] {
      const auto [output, log_sum_exp] =
          attention_with_log_sum_exp(heads.query, heads.key, heads.value, {.mask = mask});
      return Tensors{output, log_sum_exp};
    });
    CHECK(forms.starts_with("chain "));
  }
}

TEST_CASE("attention's gradients never store their plane", "[device][fusion][chain]") {
  for (const auto [queries, keys] : {std::array{70, 300}, {23, 2100}}) {
    const Heads heads({2, queries, 6}, {2, keys, 6});
    const Tensor gradient = sample({2, queries, 6}, DType::f32, 3);
    const Tensor per_row = sample({2, queries, 1}, DType::f32, 4);
    const std::string forms = checked_forms([&] {
      const Tensor scores = heads.scores();
      const Tensor weights = exp(where(distances(scores) + keys - queries >= 0, scores, -infinity) - per_row);
      const Tensor of_scores = weights * (matmul(gradient, transpose(heads.value)) - per_row);
      return Tensors{matmul(of_scores, heads.key) * 0.25, matmul(transpose(of_scores), heads.query),
                     matmul(transpose(weights), gradient)};
    });
    CHECK(forms.starts_with("chain"));
    CHECK(forms.find("contraction") == std::string::npos);
  }
}

TEST_CASE("a chain's result may overwrite its inputs", "[device][fusion][chain]") {
  check_against_reference(
      [] {
        const Heads heads({2, 100, 8}, {2, 100, 8});
        client().sync();
        heads.key += attention(heads.query, heads.key, heads.value);
        assign(slice(heads.query, 2, 1), slice(attention(heads.query, heads.key, heads.value), 2, 1));
        return Tensors{heads.query, heads.key,
                       attention(sample({2, 100, 8}), heads.key, sample({2, 100, 8}))};
      },
      1e-5);
}

TEST_CASE("no window ends within a large attention", "[device][fusion][chain][large]") {
  const Heads heads({600, 4}, {600, 4});
  Tensor x = heads.query;
  const auto layers = [&] {
    for (int layer = 0; layer < 60; ++layer) {
      x = attention(x, heads.key, heads.value);
      for (int op = 0; op < 30 + (layer % 7); ++op) x = x + 1;
    }
  };
  const std::vector<PlanExplanation> plans = explain(device(), layers);
  CHECK(plans.size() > 1);
  for (const PlanExplanation& plan : plans) {
    CHECK(std::ranges::count(plan.kernels, "contraction", &KernelExplanation::form) == 0);
  }
}

TEST_CASE("a chain has the same bits on any number of threads", "[fusion][chain]") {
  const Heads heads({3, 500, 16}, {3, 500, 16});
  const auto attend = [&] {
    return values(attention(heads.query, heads.key, heads.value, {.causal = true}));
  };
  const Values expected = attend();
  const int threads = cpu_thread_count();
  set_cpu_thread_count(1);
  const Values alone = attend();
  set_cpu_thread_count(threads);
  CHECK(alone == expected);
}

}  // namespace frit::test
