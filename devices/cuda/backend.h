#pragma once

#include "devices/backend.h"

namespace frit::devices {

/// NVIDIA GPUs, through a driver that is loaded at run time.
extern const BackendFactory cuda_factory;

}  // namespace frit::devices
