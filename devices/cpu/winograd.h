#pragma once

#include <memory>
#include <string>

#include "devices/cpu/hardware.h"
#include "devices/cpu/routine.h"

// Contractions that have `uses_winograd` set: a convolution as 36 small matrix products, one for each point.
//
// A task evaluates a block of patches once, and then takes the weights a panel at a time. It evaluates those
// as it goes: that costs a tenth of the products, but kept they would be four times the size, and as slow to
// read. A tile with a result that is not finite is summed again in the plain way, so that a NaN or an
// infinity reaches only the results whose windows hold it.

namespace frit::devices::cpu {

std::string compile_winograd(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_winograd(const ir::Kernel& kernel, const std::string& code,
                                       const Hardware& hardware);

}  // namespace frit::devices::cpu
