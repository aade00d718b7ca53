#pragma once

#include <optional>
#include <vector>

#include "devices/cuda/blas.h"
#include "devices/cuda/module.h"

namespace frit::devices::cuda {

/// Contractions of this many multiply-adds go to cuBLASLt. Smaller ones take about as long as a launch, so
/// they gain more from fusing.
inline constexpr std::int64_t min_library_work = std::int64_t{1} << 25;

/// Puts launches on a queue's streams, for one thread at a time, with the queue's context current.
class Launcher {
 public:
  Launcher(const Queue& queue, int max_grid_width)
      : queue_(queue), max_grid_width_(max_grid_width), blas_(queue) {}

  const Queue& queue() const { return queue_; }
  Blas& blas() { return blas_; }

  void prepare(const Launch& launch, KernelCall& call) const {
    Module::of(launch).prepare(launch.arguments, max_grid_width_, call);
  }

  void run(Rail rail, const Launch& launch);

 private:
  const Queue& queue_;
  int max_grid_width_;
  Blas blas_;
  KernelCall call_;  ///< Kept so that a launch allocates nothing.
};

}  // namespace frit::devices::cuda
