#pragma once

#include "devices/backend.h"

namespace frit::devices {

extern const BackendFactory cpu_factory;

}  // namespace frit::devices
