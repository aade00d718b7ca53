#pragma once

#include "devices/backend.h"
#include "devices/cuda/context.h"

namespace frit::devices::cuda {

/// The context and lanes of a CUDA device.
const Queue& queue_of(Backend& device);

}  // namespace frit::devices::cuda
