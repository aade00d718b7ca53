#pragma once

#include <cstdint>
#include <span>

#include "devices/launch.h"

namespace frit::devices::cpu {

/// Runs launches in order, but bands slice by slice where that pays. A thread takes as many slices at a time
/// as fit in `cache_bytes`.
void run_launches(std::span<const Launch> launches, std::int64_t cache_bytes);

}  // namespace frit::devices::cpu
