#pragma once

#include "devices/cpu/microkernel.h"

namespace frit::devices::cpu {

/// The microkernels of AVX-512's dot instructions, for a left input of bf16, u8 or i8.
Microkernels dot_microkernels(DType left);

}  // namespace frit::devices::cpu
