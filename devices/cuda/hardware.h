#pragma once

#include "devices/cuda/driver.h"

namespace frit::devices::cuda {

/// 90 for compute capability 9.0.
int compute_capability(CUdevice device);

/// Throws `DeviceError` if the device is too old.
driver_api::Hardware inspect(CUdevice device);

}  // namespace frit::devices::cuda
