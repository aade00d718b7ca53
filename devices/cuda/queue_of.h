#pragma once

#include "devices/backend.h"
#include "devices/cuda/driver.h"

namespace frit::devices::cuda {

/// The context and rails of a CUDA device.
const Queue& queue_of(Backend& device);

}  // namespace frit::devices::cuda
