#pragma once

#include "devices/cpu/routine.h"

// Map kernels with an access whose neighbours in memory do not lie along the last axis. They run a tile at a
// time. Such an access is turned in registers, to or from scratch, so the generated code needs no gather and
// every cache line is used whole.

namespace frit::devices::cpu {

bool transposes(const ir::Kernel& kernel);

std::string compile_transposing_map(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_transposing_map(const ir::Kernel& kernel, const std::string& code,
                                              const Hardware& hardware);

}  // namespace frit::devices::cpu
