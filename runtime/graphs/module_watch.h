#pragma once

#include <string>
#include <vector>

#include "streams/batch.h"

// A misspelt name in the capture policy would silently turn graphs off. So a name that no op has been scoped
// in gets a warning: after a thousand plans, when the policy is replaced, or at exit. Thread-safe.

namespace frit::runtime {

/// For each new policy.
void watch_modules(std::vector<std::string> names);

/// For each plan that runs.
void note_modules(const streams::Batch& batch);

}  // namespace frit::runtime
