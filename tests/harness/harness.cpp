#include "tests/harness/harness.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "ir/bits.h"

namespace frit::test {

GlobalFusionClient client() { return GlobalFusionClient::load(device()); }

std::int64_t ops_run() {
  return client().run([] { return stats(device()).ops; }).value();
}

Stats count(const std::function<std::vector<Tensor>()>& work) {
  client().sync_all();
  const Stats before = stats(device());
  const std::vector<Tensor> results = work();
  client().sync_all();
  const Stats after = stats(device());
  return {.ops = after.ops - before.ops,
          .kernels_launched = after.kernels_launched - before.kernels_launched,
          .compiles = after.compiles - before.compiles,
          .plan_hits = after.plan_hits - before.plan_hits,
          .plan_misses = after.plan_misses - before.plan_misses,
          .graph_captures = after.graph_captures - before.graph_captures,
          .graph_replays = after.graph_replays - before.graph_replays};
}

std::vector<double> to_doubles(const HostData& data) {
  std::vector<double> values;
  for (std::size_t at = 0; at < data.bytes.size(); at += size_of(data.dtype)) {
    ir::Word bits = 0;
    std::memcpy(&bits, &data.bytes[at], size_of(data.dtype));
    values.push_back(ir::decode(bits, data.dtype).as<double>());
  }
  return values;
}

double relative_error(const HostData& actual, const HostData& expected) {
  constexpr double mismatch = std::numeric_limits<double>::infinity();
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) return mismatch;
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> wanted = to_doubles(expected);
  long double difference = 0;
  long double norm = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(wanted[i])) {
      difference += std::pow(static_cast<long double>(got[i]) - wanted[i], 2);
      norm += std::pow(static_cast<long double>(wanted[i]), 2);
    } else if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]))) {
      return mismatch;
    }
  }
  return difference == 0 ? 0 : static_cast<double>(std::sqrt(difference / norm));
}

void check_against_reference(const std::function<std::vector<Tensor>()>& program, double tolerance) {
  const auto read_all = [&](ExecutionMode mode) {
    const ModeGuard guard(mode);
    std::vector<HostData> results;
    for (const Tensor& tensor : program()) results.push_back(tensor.read());
    return results;
  };
  const std::vector<HostData> actual = read_all(ExecutionMode::fused);
  const std::vector<HostData> expected = read_all(ExecutionMode::reference);
  REQUIRE(actual.size() == expected.size());
  for (std::size_t result = 0; result < actual.size(); ++result) {
    CAPTURE(result, name_of(expected[result].dtype), to_string(expected[result].shape));
    CHECK(relative_error(actual[result], expected[result]) <= tolerance);
    if (tolerance == 0 && is_integer(expected[result].dtype)) {
      CHECK((actual[result].bytes == expected[result].bytes));
    }
  }
}

}  // namespace frit::test
