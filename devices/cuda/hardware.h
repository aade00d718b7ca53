#pragma once

#include <frit/introspection.h>

#include "devices/codegen/gpu/dialect.h"
#include "devices/cuda/driver.h"

namespace frit::devices::cuda {

/// What a device is, and what to generate for it.
struct Hardware {
  DeviceProperties properties;
  const codegen::gpu::Dialect& dialect;
  codegen::Machine machine;
  int max_grid_width = 0;
};

/// 90 for compute capability 9.0.
int compute_capability(CUdevice device);

/// Throws `DeviceError` if the device is too old.
Hardware inspect(CUdevice device);

}  // namespace frit::devices::cuda
