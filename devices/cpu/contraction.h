#pragma once

#include <memory>
#include <string>

#include "devices/cpu/hardware.h"
#include "devices/cpu/routine.h"

// Kernels in the contraction form, as a blocked matrix product C = A * B.
//
// A task takes a block of B that fits in L2, packs it into panels as wide as the registers, and streams
// strips of A past it. Each strip of C goes through the fused epilogue while it is still in cache. Only the
// prologues and the epilogue are generated. A sum's order depends on its own axes alone, so threads may
// divide the work in any way.

namespace frit::devices::cpu {

std::string compile_contraction(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_contraction(const ir::Kernel& kernel, const std::string& code,
                                          const Hardware& hardware);

}  // namespace frit::devices::cpu
