#pragma once

#include <cstdint>
#include <span>

#include "devices/launch.h"
#include "support/deadline.h"

namespace frit::devices::cpu {

/// `Backend::run_until`. It runs bands slice by slice where that pays, and a thread then takes as many slices
/// at a time as fit in `cache_bytes`.
std::size_t run_launches(std::span<const Launch> launches, std::size_t first, std::int64_t cache_bytes,
                         Deadline pause);

}  // namespace frit::devices::cpu
