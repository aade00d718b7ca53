#pragma once

#include <frit/graph_config.h>
#include <frit/graphs.h>

#include "tests/harness/samples.h"
#include "tests/trials/failure_injection.h"

namespace frit::test {

/// Sets the capture policy until the end of the scope, and starts from an empty cache.
class PolicyGuard {
 public:
  explicit PolicyGuard(const GraphConfig& config) {
    set_graph_config(config);
    client().clear_caches();
  }
  ~PolicyGuard() { set_graph_config(previous_); }
  PolicyGuard(const PolicyGuard&) = delete;
  PolicyGuard& operator=(const PolicyGuard&) = delete;

 private:
  GraphConfig previous_ = graph_config();
};

inline CapturedGraph captured(const std::function<void()>& work,
                              const std::optional<GraphPoolHandle>& pool = std::nullopt) {
  const auto backend = get_accelerator_graph_backend(device());
  CapturedGraph graph = backend->create_graph(true);
  const GraphCapture capture = backend->capture(graph, pool);
  work();
  return graph;
}

/// A positive matrix.
inline Tensor grid(std::int64_t size = 6) {
  Tensor x = reshape(arange(size * size, DType::f32, device()), {size, size}) + 1;
  client().sync();
  return x;
}

/// Scales the rows and the columns in turn. Each step is a kernel that cannot fuse with the next.
inline Tensor balance(Tensor x, int steps) {
  for (int step = 0; step < steps; ++step) x = x / sum(x, step % 2, true);
  return x;
}

/// Adds 1 to every element of `counter`, in several kernels.
inline void increment(const Tensor& counter, const Tensor& x) {
  assign(counter, counter + round(sum(balance(x, 3), 0)));
}

inline Stats repeat_synced(int times, const std::function<void()>& work) {
  return count([&] {
    for (int i = 0; i < times; ++i) {
      work();
      client().sync();
    }
    return std::vector<Tensor>();
  });
}

/// A small network with dropout, trained in place.
struct Trainer {
  Generator generator = {.seed = 7};
  Tensor inputs = normal(generator, {8, 5}, DType::f32, device());
  Tensor targets = normal(generator, {8, 3}, DType::f32, device());
  Tensor w1 = normal(generator, {5, 9}, DType::f32, device());
  Tensor w2 = normal(generator, {9, 3}, DType::f32, device());

  Trainer() { client().sync(); }

  /// Returns the loss.
  Tensor step() {
    const Tensor z = matmul(inputs, w1);
    const Tensor active = bernoulli(generator, z.shape(), 0.8, device()) & (z > 0);
    const Tensor hidden = where(active, z, 0.0);
    const Tensor error = matmul(hidden, w2) - targets;
    const Tensor back = where(active, matmul(error, transpose(w2)), 0.0);
    assign(w2, w2 - 0.002 * matmul(transpose(hidden), error));
    assign(w1, w1 - 0.002 * matmul(transpose(inputs), back));
    return mean(error * error);
  }
};

inline constexpr std::array capture_steps = {FailureSite::capture_begin, FailureSite::capture_launch,
                                             FailureSite::capture_end, FailureSite::capture_instantiate};

/// Fails at that step of every capture; among the launches, at every second one.
inline trials::FailureInjection fail_captures_at(FailureSite step) {
  return trials::FailureInjection([step, calls = 0](FailureSite site) mutable {
    return site == step && (step != FailureSite::capture_launch || ++calls % 2 == 0);
  });
}

}  // namespace frit::test
