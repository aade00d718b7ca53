#pragma once

#include "devices/backend.h"

namespace frit::devices {

/// Intel GPUs, through a Level Zero loader that is loaded at run time.
extern const BackendFactory xpu_factory;

}  // namespace frit::devices
