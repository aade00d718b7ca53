#pragma once

#include <span>

#include "devices/backend.h"
#include "fusion/plan.h"
#include "streams/batch.h"

namespace frit::runtime {

/// A plan that has its memory and arguments, and has not run yet.
struct BoundPlan {
  const streams::Batch& batch;
  const ir::Window& window;  ///< The batch's, or a part of it.
  const fusion::Plan& plan;
  std::span<const std::int64_t> registers;
  std::span<const ir::Word> bases;
  std::span<const devices::Launch> launches;
  devices::Rail rail;
  bool is_first_run;
};

}  // namespace frit::runtime
