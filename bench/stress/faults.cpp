#include "bench/stress/faults.h"

#include <map>
#include <random>
#include <string_view>

namespace frit::bench::stress {
namespace {

constexpr double chance_to_go_on = 0.6;

/// Low enough that most results still arrive, and are checked.
double chance_to_start(FailureSite site) {
  switch (site) {
    case FailureSite::allocation: return 0.002;
    case FailureSite::launch: return 0.004;
    case FailureSite::compilation:
    case FailureSite::capture_launch: return 0.01;
    default: return 0.04;
  }
}

}  // namespace

trials::FailureInjection inject_faults(std::uint64_t seed, Ledger& ledger) {
  return trials::FailureInjection([&ledger, random = std::mt19937_64(seed),
                                   is_failing = std::map<FailureSite, bool>()](FailureSite site) mutable {
    bool& fails = is_failing[site];
    fails = std::bernoulli_distribution(fails ? chance_to_go_on : chance_to_start(site))(random);
    if (fails) Ledger::count(ledger.faults_injected);
    return fails;
  });
}

bool is_injected(const std::exception& error) {
  const std::string_view message = error.what();
  const auto says = [&](std::string_view cause) { return message.find(cause) != std::string_view::npos; };
  return dynamic_cast<const ExecutionError*>(&error) != nullptr &&
         (says("a failure was injected") || says("out of memory"));
}

}  // namespace frit::bench::stress
