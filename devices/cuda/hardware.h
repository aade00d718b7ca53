#pragma once

#include <frit/introspection.h>

#include "devices/codegen/builder.h"
#include "devices/cuda/driver.h"

namespace frit::devices::cuda {

/// What a device is, and what to generate for it.
struct Hardware {
  DeviceProperties properties;
  codegen::Machine machine;
  int max_grid_width = 0;
};

/// 90 for compute capability 9.0.
int compute_capability(CUdevice device);

/// Throws `DeviceError` if the device is too old.
Hardware inspect(CUdevice device);

}  // namespace frit::devices::cuda
