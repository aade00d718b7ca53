#pragma once

#include <memory>
#include <string>

#include "devices/cpu/hardware.h"
#include "devices/cpu/routine.h"

// Kernels in the chain form, cut into tasks for `work_on_chain`. Strips and tiles follow from the sizes
// alone, so threads do not change a result.

namespace frit::devices::cpu {

std::string compile_chain(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_chain(const ir::Kernel& kernel, const std::string& code,
                                    const Hardware& hardware);

}  // namespace frit::devices::cpu
