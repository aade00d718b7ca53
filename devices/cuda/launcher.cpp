#include "devices/cuda/launcher.h"

namespace frit::devices::cuda {

void Launcher::run(Rail rail, const Launch& launch) {
  const std::optional<MatmulCall> matmul = Module::of(launch).as_matmul(launch.arguments);
  if (matmul && blas_.run(rail, *matmul)) return;
  prepare(launch, call_);
  void* pointer = nullptr;
  driver().launch_kernel(call_.function, call_.grid_width, call_.grid_height, 1, call_.threads, 1, 1,
                         call_.shared_bytes, queue_.stream(rail), call_.point_to_parameters(pointer),
                         nullptr);
}

}  // namespace frit::devices::cuda
