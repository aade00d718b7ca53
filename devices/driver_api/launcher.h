#pragma once

#include <memory>
#include <optional>

#include "devices/driver_api/module.h"
#include "devices/driver_api/product_library.h"

namespace frit::devices::driver_api {

/// Puts launches on a queue's streams, for one thread at a time, with the queue's context current.
template <class Driver>
class Launcher {
 public:
  Launcher(const Queue<Driver>& queue, int max_grid_width) : queue_(queue), max_grid_width_(max_grid_width) {}

  const Queue<Driver>& queue() const { return queue_; }

  /// No kernel is meant for a library unless there is one.
  ProductLibrary<Driver>& library() { return *library_; }
  void set_library(std::unique_ptr<ProductLibrary<Driver>> library) { library_ = std::move(library); }

  void prepare(const Launch& launch, KernelCall<Driver>& call) const {
    Module<Driver>::of(launch).prepare(launch.arguments, max_grid_width_, call);
  }

  void run(Rail rail, const Launch& launch) {
    const std::optional<MatmulCall> matmul = Module<Driver>::of(launch).as_matmul(launch.arguments);
    if (matmul && library_->run(rail, *matmul)) return;
    prepare(launch, call_);
    const LaunchShape& shape = call_.shape;
    void* pointer = nullptr;
    driver<Driver>().launch_kernel(call_.function, shape.grid_width, shape.grid_height, 1, shape.threads, 1,
                                   1, shape.shared_bytes, queue_.stream(rail),
                                   call_.point_to_parameters(pointer), nullptr);
  }

 private:
  const Queue<Driver>& queue_;
  int max_grid_width_;
  std::unique_ptr<ProductLibrary<Driver>> library_;
  KernelCall<Driver> call_;  ///< Kept so that a launch allocates nothing.
};

}  // namespace frit::devices::driver_api
