#pragma once

#include <cstdint>
#include <vector>

#include <frit/introspection.h>

#include "devices/codegen/builder.h"

namespace frit::devices::cpu {

enum class VectorUnit : std::uint8_t { baseline, avx2, avx512 };

struct Hardware {
  codegen::Machine machine;
  VectorUnit vector_unit = VectorUnit::baseline;
  std::vector<ir::MatrixUnit> matrix_units;
  DeviceProperties properties;

  /// What a thread can expect to find in its own cache again.
  std::int64_t working_set_bytes() const { return properties.l2_cache_bytes / 2; }
};

/// The host, narrowed to the vector unit that `FRIT_CPU_ISA` allows.
Hardware detect_hardware();

}  // namespace frit::devices::cpu
