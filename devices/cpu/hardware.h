#pragma once

#include <cstdint>

#include <frit/introspection.h>

#include "devices/codegen/builder.h"

namespace frit::devices::cpu {

enum class VectorUnit : std::uint8_t { baseline, avx2, avx512 };

struct Hardware {
  codegen::Machine machine;
  VectorUnit vector_unit = VectorUnit::baseline;
  DeviceProperties properties;
};

/// The host, narrowed to the vector unit that `FRIT_CPU_ISA` allows.
Hardware detect_hardware();

}  // namespace frit::devices::cpu
