#include "devices/cuda/launcher.h"

namespace frit::devices::cuda {

std::optional<MatmulCalls> Launcher::as_matmul(const Launch& launch) {
  const std::optional<MatmulCalls> calls = Module::of(launch).as_matmul(launch.arguments);
  return calls && blas_.supports(calls->shape) ? calls : std::nullopt;
}

void Launcher::run(Rail rail, const Launch& launch) {
  if (const std::optional<MatmulCalls> calls = as_matmul(launch)) {
    run(rail, *calls);
  } else {
    prepare(launch, call_);
    run(rail, call_);
  }
}

void Launcher::run(Rail rail, KernelCall& call) {
  void* pointer = nullptr;
  driver().launch_kernel(call.function, call.grid_width, call.grid_height, 1, call.threads, 1, 1,
                         call.shared_bytes, queue_.stream(rail), call.point_to_parameters(pointer), nullptr);
}

}  // namespace frit::devices::cuda
