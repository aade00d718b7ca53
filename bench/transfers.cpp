#include "bench/transfers.h"

#include <cstring>
#include <numeric>

#include <frit/frit.h>

#include "support/clock.h"

namespace frit::bench {

std::vector<TransferTime> time_transfers(Device device, bool small, const Schedule& schedule) {
  const GlobalFusionClient client(device);
  std::vector<float> source(small ? 100'003 : 16 << 20);
  std::iota(source.begin(), source.end(), 0.0F);
  std::vector<float> copy(source.size());
  std::vector<float> result(source.size());
  Tensor tensor;
  const auto upload = [&] {
    tensor = {};
    tensor = from_host(source, {std::ssize(source)}, device);
    client.sync();
  };
  const std::vector<std::pair<std::string, std::function<void()>>> contestants = {
      {"memcpy", [&] { std::memcpy(copy.data(), source.data(), source.size() * sizeof(float)); }},
      {"from_host", upload},
      {"read_into", [&] { tensor.read_into(std::span(result)); }},
      {"read", [&] { tensor.read(); }}};

  // They take turns, so that a change in the machine's load hits them alike.
  std::vector<std::vector<double>> milliseconds(contestants.size());
  const double end = wall_seconds() + schedule.seconds;
  for (int round = 0; round < schedule.warmup + schedule.iterations || wall_seconds() < end; ++round) {
    for (std::size_t i = 0; i < contestants.size(); ++i) {
      const double before = wall_seconds();
      contestants[i].second();
      if (round >= schedule.warmup) milliseconds[i].push_back((wall_seconds() - before) * 1e3);
    }
  }
  if (result != copy) throw Error("the values came back changed");
  std::vector<TransferTime> times(contestants.size());
  for (std::size_t i = 0; i < times.size(); ++i)
    times[i] = {contestants[i].first, quantile(milliseconds[i], 0.5)};
  return times;
}

}  // namespace frit::bench
