#pragma once

#include <string_view>
#include <vector>

#include "bench/measure.h"

namespace frit::bench {

/// A program's time at one size and at ten times that.
struct Growth {
  std::string_view name;
  double base_ms;
  double tenfold_ms;
};

/// Full sizes are past the processor's caches.
std::vector<Growth> measure_growth(Device device, bool small, const Schedule& schedule);

}  // namespace frit::bench
