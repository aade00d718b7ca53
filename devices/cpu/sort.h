#pragma once

#include <memory>

#include "devices/cpu/routine.h"

namespace frit::devices::cpu {

/// For a sort of whole rows that stores their positions alone. Nothing fuses into it, so no code is
/// generated.
std::unique_ptr<Routine> load_sort(const ir::Kernel& kernel);

}  // namespace frit::devices::cpu
