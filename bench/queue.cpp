#include "bench/queue.h"

#include <future>
#include <latch>
#include <numeric>

#include <fmt/core.h>
#include <frit/frit.h>

#include "bench/measure.h"
#include "support/clock.h"

namespace frit::bench {
namespace {

constexpr int chain_ops = 200;
constexpr int burst_ops = 16;
constexpr std::int64_t elements = 64;

/// Adds `ops / 2` to `x`, with tensor and scalar operands in turn.
Tensor chain(Tensor x, const Tensor& one, int ops) {
  for (int op = 0; op < ops; op += 2) x = x * one + 1;
  return x;
}

void require_value(const Tensor& x, int expected) {
  const float value = x.read().values<float>().back();
  if (value != static_cast<float>(expected))
    throw Error(fmt::format("a read gave {}, not {}", value, expected));
}

/// The seconds that `timed` returns, call after call. The first calls compile, and are left out.
std::vector<double> sample(double seconds, const std::function<double()>& timed) {
  for (int i = 0; i < Schedule().warmup; ++i) timed();
  std::vector<double> samples;
  for (const double end = wall_seconds() + seconds; samples.empty() || wall_seconds() < end;) {
    samples.push_back(timed());
  }
  return samples;
}

double time_read(const Tensor& one, int ops) {
  const double start = wall_seconds();
  const Tensor result = ops == 1 ? one + 1 : chain(one, one, ops);
  require_value(result, 1 + ((ops + 1) / 2));
  return wall_seconds() - start;
}

QueueFigures::Contention contend(const Tensor& one, int threads, bool shares_stream, double seconds) {
  std::latch ready(threads);
  std::vector<std::future<std::vector<double>>> workers;
  workers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    workers.push_back(std::async(std::launch::async, [&] {
      const StreamGuard guard(shares_stream ? Stream::named("shared") : Stream::current());
      ready.arrive_and_wait();
      return sample(seconds, [&] { return time_read(one, burst_ops); });
    }));
  }
  std::vector<double> all;
  double ops_per_second = 0;
  for (auto& worker : workers) {
    const std::vector<double> samples = worker.get();
    all.insert(all.end(), samples.begin(), samples.end());
    ops_per_second +=
        static_cast<double>(samples.size() * burst_ops) / std::reduce(samples.begin(), samples.end());
  }
  return {threads, shares_stream, ops_per_second, quantile(all, 0.5) * 1e6, quantile(all, 0.99) * 1e6};
}

}  // namespace

QueueFigures measure_queue(Device device, double seconds,
                           const std::function<void(std::string_view)>& announce) {
  const GlobalFusionClient client(device);
  const Tensor one = ones({elements}, DType::f32, device);
  client.sync();
  const auto time_chain = [&](bool until_complete) {
    const double start = wall_seconds();
    const Tensor result = chain(one, one, chain_ops);
    const double registered = wall_seconds();
    client.sync();
    const double end = until_complete ? wall_seconds() : registered;
    require_value(result, 1 + (chain_ops / 2));
    return (end - start) / chain_ops;
  };

  QueueFigures figures;
  announce("one thread");
  figures.register_ns = quantile(sample(seconds, [&] { return time_chain(false); }), 0.5) * 1e9;
  figures.end_to_end_ns = quantile(sample(seconds, [&] { return time_chain(true); }), 0.5) * 1e9;
  figures.read_us = quantile(sample(seconds, [&] { return time_read(one, 1); }), 0.5) * 1e6;
  for (const bool shares_stream : {true, false}) {
    for (const int threads : {1, 2, 4, 16}) {
      announce(fmt::format("{} threads on {}", threads, shares_stream ? "one stream" : "their own streams"));
      figures.contention.push_back(contend(one, threads, shares_stream, seconds));
    }
  }
  return figures;
}

}  // namespace frit::bench
