#pragma once

#include <memory>
#include <string>

#include "devices/cpu/hardware.h"
#include "devices/cpu/routine.h"

// Kernels in the map, rows and columns forms: one generated function, whose outer points threads share.

namespace frit::devices::cpu {

/// For `Routine`.
std::int64_t points_per_task(const ir::Kernel& kernel);

std::string compile_loops(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_loops(const ir::Kernel& kernel, const std::string& code,
                                    const Hardware& hardware);

}  // namespace frit::devices::cpu
