#pragma once

#include <span>

#include <frit/explain.h>
#include <frit/introspection.h>

#include "fusion/plan.h"
#include "streams/batch.h"

namespace frit::runtime {

/// The plan of a window, which is the batch's or a part of it. Nothing is measured.
PlanExplanation describe(const fusion::Plan& plan, std::span<const std::int64_t> registers,
                         const ir::Window& window, const streams::Batch& batch,
                         const DeviceProperties& device);

}  // namespace frit::runtime
