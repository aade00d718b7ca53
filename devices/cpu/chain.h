#pragma once

#include <memory>
#include <string>

#include "devices/cpu/hardware.h"
#include "devices/cpu/routine.h"

// Kernels in the chain form. A task takes a block of rows along the whole loop. For each tile of columns it
// packs the inputs that vary along them, and takes the rows through a strip at a time: producers, body and
// consumers, with the strip's planes in cache throughout. Columns at either end that no row of the strip can
// see are left out. Strips and tiles follow from the sizes alone, so threads do not change a result.

namespace frit::devices::cpu {

std::string compile_chain(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_chain(const ir::Kernel& kernel, const std::string& code,
                                    const Hardware& hardware);

}  // namespace frit::devices::cpu
