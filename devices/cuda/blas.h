#pragma once

#include <memory>

#include "devices/cuda/context.h"
#include "devices/cuda/matmul_shape.h"

namespace frit::devices::cuda {

/// cuBLASLt on one queue, for one thread at a time. It is large, so it is not loaded until a launch needs it.
/// f32 and f64 are multiplied in their own precision, never as TF32, and halves are summed in f32.
class Blas {
 public:
  explicit Blas(const Queue& queue);
  ~Blas();
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  /// False if the library is absent, or has no algorithm for the shape. The queue's context must be current.
  bool supports(const MatmulShape& shape);
  /// Queues calls whose shape it `supports`.
  void run(Rail rail, const MatmulCalls& calls);

 private:
  class Session;

  const Queue& queue_;
  std::unique_ptr<Session> session_;
  bool is_absent_ = false;
};

}  // namespace frit::devices::cuda
