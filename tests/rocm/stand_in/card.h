#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

// The GPU that the stand-in describes.

namespace frit::stand_in {

inline std::string_view target_id() {
  const char* chosen = std::getenv("FRIT_HIP_TARGET");
  return chosen != nullptr ? chosen : "gfx942:sramecc+:xnack-";
}

inline std::string_view processor() { return target_id().substr(0, target_id().find(':')); }

/// What stands between `gfx` and the last two digits.
inline int generation() { return std::stoi(std::string(processor().substr(3, processor().size() - 5))); }
inline int wave_width() { return generation() >= 10 ? 32 : 64; }

inline constexpr int shared_bytes_per_block = 64 << 10;
inline constexpr int max_parameter_bytes = 4 << 10;

}  // namespace frit::stand_in
