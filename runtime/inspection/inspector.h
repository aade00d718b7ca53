#pragma once

#include <list>
#include <vector>

#include <frit/explain.h>

#include "runtime/bound_plan.h"

namespace frit::runtime {

/// Runs a plan one kernel at a time for whoever is watching: `explain`, `FRIT_EXPLAIN`, `FRIT_VERIFY`,
/// `FRIT_TRACE` or an NVTX tool. Only the server's work calls it.
class Inspector {
 public:
  Inspector(Device device, devices::Backend& backend);

  bool wants(const BoundPlan& run) const;
  void run(const BoundPlan& run);

  /// Plans are collected from `start_collecting` until their list is given to `stop_collecting`.
  using Collection = std::list<std::vector<PlanExplanation>>::iterator;
  Collection start_collecting() { return collections_.emplace(collections_.end()); }
  std::vector<PlanExplanation> stop_collecting(Collection collection);

  bool verifies() const { return verifies_; }

 private:
  PlanExplanation describe(const BoundPlan& run) const;

  Device device_;
  devices::Backend& backend_;
  bool prints_plans_;
  bool verifies_;
  std::list<std::vector<PlanExplanation>> collections_;
};

}  // namespace frit::runtime
