#include "bench/measure.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include <frit/elementwise.h>
#include <frit/introspection.h>

namespace frit::bench {
namespace {

using Clock = std::chrono::steady_clock;
constexpr double wrong = std::numeric_limits<double>::infinity();

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// A device's client, in the given mode until the end of the scope.
class ClientInMode : public GlobalFusionClient {
 public:
  ClientInMode(Device device, ExecutionMode mode) : GlobalFusionClient(device), previous_(execution_mode()) {
    set_execution_mode(mode);
  }
  ~ClientInMode() { set_execution_mode(previous_); }
  ClientInMode(const ClientInMode&) = delete;
  ClientInMode& operator=(const ClientInMode&) = delete;

 private:
  ExecutionMode previous_;
};

double relative_error(const HostData& actual, const HostData& exact) {
  if (actual.shape != exact.shape) return wrong;
  const auto got = actual.values<float>();
  const auto wanted = exact.values<double>();
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    difference += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    norm += wanted[i] * wanted[i];
  }
  if (!std::isfinite(difference)) return wrong;
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

}  // namespace

double quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  const double place = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)],
                   place - std::floor(place));
}

Measurement measure(Device device, const Program& program, const Schedule& schedule, ExecutionMode mode) {
  const ClientInMode client(device, mode);
  Measurement result;
  const auto iterate = [&] {
    const auto start = Clock::now();
    result.outputs.clear();
    result.outputs = program();
    client.sync();
    return milliseconds_since(start);
  };

  client.sync_all();
  client.clear_caches();
  trim_memory(device);
  result.first_ms = iterate();
  for (int i = 0; i < schedule.warmup; ++i) iterate();

  const Stats warm = stats(device);
  const auto start = Clock::now();
  std::vector<double> samples;
  while (std::ssize(samples) + 1 < schedule.iterations ||
         milliseconds_since(start) < schedule.seconds * 1e3) {
    samples.push_back(iterate());
  }
  const Stats before_last = stats(device);
  samples.push_back(iterate());
  const Stats after = stats(device);

  result.median_ms = quantile(std::move(samples), 0.5);
  result.compiles_after_warmup = after.compiles - warm.compiles;
  result.ops = after.ops - before_last.ops;
  result.kernels = after.kernels_launched - before_last.kernels_launched;
  result.graph_replays = after.graph_replays - before_last.graph_replays;
  return result;
}

Tensors exact_outputs(const Workload& workload, const Tensors& inputs, ExecutionMode mode) {
  const ClientInMode client(inputs.at(0).device(), mode);
  Tensors wide;
  for (const Tensor& input : inputs) wide.push_back(cast(input, DType::f64));
  Tensors outputs = workload.run(wide);
  wide.clear();
  client.sync();
  return outputs;
}

double worst_error(const Tensors& actual, const Tensors& exact) {
  if (actual.size() != exact.size()) return wrong;
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    worst = std::max(worst, relative_error(actual[i].read(), exact[i].read()));
  }
  return worst;
}

}  // namespace frit::bench
