// That the stress test notices what it is meant to. Each case sabotages a run from a launch.

#include <future>

#include "bench/stress/stress.h"
#include "bench/stress/worker.h"
#include "tests/harness/samples.h"
#include "tests/trials/failure_injection.h"
#include "tests/trials/random_program.h"

namespace frit::test {
namespace {

using Catch::Contains;
namespace stress = bench::stress;

constexpr stress::Options one_round = {.seconds = 0, .threads = 1, .seed = 5};

/// Calls `sabotage` in the first launch.
trials::FailureInjection at_first_launch(const std::function<void()>& sabotage) {
  return trials::FailureInjection([sabotage, is_first = true](FailureSite site) mutable {
    if (site == FailureSite::launch && std::exchange(is_first, false)) sabotage();
    return false;
  });
}

}  // namespace

TEST_CASE("results are the same only if every value is", "[stress]") {
  const auto are_same = [](const Tensor& a, const Tensor& b) { return trials::are_same(a.read(), b.read()); };
  CHECK(are_same(vector({0, not_a_number}), vector({-0.0, -not_a_number})));
  CHECK_FALSE(are_same(vector({0, 1}), vector({0, 1 + 0x1p-23})));
  CHECK_FALSE(are_same(vector({0, 1}), vector({0, not_a_number})));
  CHECK_FALSE(are_same(vector({0, 1}, DType::i8), vector({0, 2}, DType::i8)));
  CHECK_FALSE(are_same(vector({0, 0}), vector({0, 0}, DType::i32)));
  CHECK_FALSE(are_same(vector({0, 0}), tensor({0, 0}, {2, 1})));
}

TEST_CASE("the stress test finds a wrong value", "[stress]") {
  stress::Round round(one_round.seed, {Device::cpu()});
  const stress::Expectation expected = {"a planted result", zeros({2}).read()};
  round.results[0].exchange({ones({2}), &expected});
  stress::Ledger ledger;
  stress::clear_up(round, /*expects_faults=*/true, ledger);
  CHECK(ledger.first_wrong() == "a planted result is wrong on cpu:0");
}

TEST_CASE("the stress test finds a leak", "[stress]") {
  const Tensor leak = empty({1024}, DType::u8);
  const auto injection = at_first_launch([&] { assign(leak, 1); });
  const stress::Totals totals = stress::run(one_round);
  CHECK(totals.wrong == 0);
  CHECK(totals.leaked_bytes == 1024);
  CHECK_THAT(totals.problem, Contains("1024 bytes have leaked") && Contains("--seed 5"));
}

TEST_CASE("the stress test finds a hang", "[stress]") {
  std::promise<std::string> report;
  std::string problem;
  const auto injection = at_first_launch([&] { problem = report.get_future().get(); });
  stress::Options impatient = one_round;
  impatient.patience = std::chrono::seconds(1);
  stress::run(impatient,
              {.on_hang = [&](const stress::Totals& totals) { report.set_value(totals.problem); }});
  CHECK_THAT(problem, Contains("no thread has moved") && Contains("--seed 5"));
}

}  // namespace frit::test
