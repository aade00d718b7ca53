#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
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
  void run_custom_op(const std::function<PlanExplanation()>& describe, const streams::StreamIdentity& stream,
                     const std::function<void()>& call);

  /// For as long as somebody holds the list.
  void collect_into(const std::shared_ptr<std::vector<PlanExplanation>>& plans) {
    collections_.push_back(plans);
  }

  bool verifies() const { return verifies_; }

 private:
  bool measures(bool prints) const;
  void time_kernel(PlanExplanation& plan, int number, std::string_view title,
                   const streams::StreamIdentity& stream, const std::function<void()>& launch);
  void show(const PlanExplanation& plan, bool prints);

  Device device_;
  devices::Backend& backend_;
  bool prints_plans_;
  bool verifies_;
  std::vector<std::weak_ptr<std::vector<PlanExplanation>>> collections_;
  std::set<std::string> printed_custom_ops_;
};

}  // namespace frit::runtime
