#include "devices/cuda/launcher.h"

namespace frit::devices::cuda {

std::optional<MatmulCalls> Launcher::as_matmul(const Launch& launch) {
  const std::optional<MatmulCalls> calls =
      Module::of(launch).as_matmul(launch.arguments, library_contraction_work);
  return calls && blas_.supports(calls->shape) ? calls : std::nullopt;
}

void Launcher::run(Lane lane, const Launch& launch) {
  if (const std::optional<MatmulCalls> calls = as_matmul(launch)) {
    run(lane, *calls);
  } else {
    prepare(launch, call_);
    run(lane, call_);
  }
}

void Launcher::run(Lane lane, KernelCall& call) {
  driver().launch_kernel(call.function, call.grid_width, call.grid_height, 1, call.threads, 1, 1, 0,
                         queue_.stream(lane), call.point_to_parameters(pointers_), nullptr);
}

}  // namespace frit::devices::cuda
