#pragma once

#include <cstdint>
#include <functional>

#include <frit/client.h>

#include "bench/workloads.h"

namespace frit::bench {

/// Registers ops and returns the tensors to keep.
using Program = std::function<Tensors()>;

struct Schedule {
  int warmup = 10;       ///< Untimed iterations after the first: enough for plans to get hot and be captured.
  int iterations = 10;   ///< At least this many are timed,
  double seconds = 0.5;  ///< and for at least this long.
};

struct Measurement {
  double first_ms = 0;  ///< With no plan, kernel or pooled memory to reuse.
  double median_ms = 0;
  std::int64_t compiles_after_warmup = 0;
  // Of the last iteration.
  std::int64_t ops = 0;
  std::int64_t kernels = 0;
  std::int64_t graph_replays = 0;
  Tensors outputs;
};

/// The value that this share of the samples lies below. There must be one.
double quantile(std::vector<double> samples, double share);

/// Times iterations that each register all of the program's ops, hold only its outputs, and wait for the
/// device.
Measurement measure(Device device, const Program& program, const Schedule& schedule = {},
                    ExecutionMode mode = ExecutionMode::fused);

/// The largest error that counts as right, by `worst_error`.
inline constexpr double tolerance = 1e-5;

/// The reference interpreter where it is affordable.
constexpr ExecutionMode exact_mode(bool small) {
  return small ? ExecutionMode::reference : ExecutionMode::op_by_op;
}

/// Runs the workload in f64, unfused: `mode` is `reference` or `op_by_op`.
Tensors exact_outputs(const Workload& workload, const Tensors& inputs, ExecutionMode mode);

/// The largest `|actual - exact| / |exact|`, in the Euclidean norm, over pairs of f32 and f64 tensors.
/// Infinite if shapes differ or a value is not finite.
double worst_error(const Tensors& actual, const Tensors& exact);

}  // namespace frit::bench
