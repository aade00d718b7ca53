#pragma once

#include "devices/codegen/value.h"

namespace frit::codegen {

/// The f32 that holds the nearest f16 or bf16. Any other `dtype` leaves `x` as it is.
Value round_to(Value x, DType dtype);

/// What `ir::encode` does on the host.
Value cast(Value x, DType from, DType to);

}  // namespace frit::codegen
