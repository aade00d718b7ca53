#pragma once

#include <memory>
#include <string>

#include "devices/cpu/hardware.h"
#include "devices/cpu/routine.h"

// Columns that fold a small sliding window: depthwise convolutions, pooling and filters.
//
// Their inputs are read many times from cache, so the time goes into loads and loop overhead. A few rows are
// folded side by side, in registers, and share what they load of a weight. The sums go to a tile, and from
// there through the epilogue.

namespace frit::devices::cpu {

inline bool slides(const ir::Kernel& kernel) {
  return kernel.form == ir::Form::columns && kernel.row_bound != 0;
}

std::string compile_sliding_windows(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_sliding_windows(const ir::Kernel& kernel, const std::string& code,
                                              const Hardware& hardware);

}  // namespace frit::devices::cpu
