#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "devices/cuda/context.h"
#include "devices/cuda/matmul_shape.h"

namespace frit::devices::cuda {

/// cuBLASLt on one queue, for one thread at a time. It is large, so it is not loaded until a product needs
/// it. Halves are summed in f32. It logs its failures and throws none, since a generated kernel can stand in.
class Blas {
 public:
  explicit Blas(const Queue& queue);
  ~Blas();
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  bool is_installed();

  // These need the queue's context to be current.

  /// Returns whether it has queued the call.
  bool run(Rail rail, const MatmulCall& call);
  /// A graph that makes the call, for use on that rail; or null.
  Owned<CUgraph> capture(Rail rail, const MatmulCall& call);

 private:
  struct Library;
  class Session;

  bool attempt(const std::function<bool(Session&)>& work);

  const Queue& queue_;
  std::optional<std::unique_ptr<Library>> library_;  ///< Null if it is not installed.
  std::unique_ptr<Session> session_;
  bool has_warned_ = false;
};

}  // namespace frit::devices::cuda
