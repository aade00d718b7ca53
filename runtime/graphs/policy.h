#pragma once

#include <string>
#include <vector>

#include <frit/graph_config.h>

#include "support/ranges.h"

namespace frit::runtime {

/// A `GraphConfig`, with the answers that the server needs for each window.
struct CapturePolicy {
  /// Thread-safe. A policy is never changed or freed, and equal configurations give the same one.
  static const CapturePolicy& current();

  /// Whether the policy's modules cover an op that was registered in this range.
  bool covers(const Range* range) const;

  GraphConfig config;
  bool captures_hot_segments = uses_local_graph_manager(config);
  std::vector<std::string> modules = graph_module_names(config);
};

}  // namespace frit::runtime
