#pragma once

#include <cstdint>
#include <span>

#include <frit/explain.h>
#include <frit/introspection.h>

#include "fusion/plan.h"

namespace frit::runtime {

/// The work of one launch, for the sizes in `registers`. Nothing is measured.
CostAnalysis analyze_cost(const fusion::Plan& plan, const fusion::Plan::Launch& launch,
                          std::span<const std::int64_t> registers, const DeviceProperties& device);

}  // namespace frit::runtime
