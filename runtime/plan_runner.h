#pragma once

#include <string>

#include "devices/backend.h"
#include "devices/kernel_cache.h"
#include "fusion/plan_cache.h"
#include "runtime/binding.h"
#include "runtime/graphs/graph_cache.h"
#include "runtime/inspection/inspector.h"
#include "runtime/inspection/stage_timer.h"
#include "runtime/runner.h"

namespace frit::runtime {

/// Runs windows as compiled plans. Only the server's work calls it.
class PlanRunner {
 public:
  struct Compiled {
    devices::KernelCache::Executables executables;
    Segments segments;
    bool has_run = false;
  };
  using Entry = fusion::PlanCache<Compiled>::Entry;

  PlanRunner(Device device, devices::Backend& backend, Counters& counters);

  /// Finds or makes the plan, and allocates its memory. If it throws, no value that is still needed has
  /// changed. From the first launch on, errors are reported as failures.
  Failures run(const ir::Window& window, const streams::Batch& batch, devices::Lane lane);

  // For a taped batch, whose owner keeps the plan. Its results are written where they lie, and its
  // temporaries go to `scratch`.
  Entry compile(const streams::Batch& batch);
  /// All of `replay` but the launches.
  void prepare(Entry& entry, const streams::Batch& batch, devices::Lane lane, ScratchPool& scratch);
  Failures replay(Entry& entry, const streams::Batch& batch, devices::Lane lane, ScratchPool& scratch);

  Inspector& inspector() { return inspector_; }
  GraphCache& graphs() { return graphs_; }
  void clear();
  std::int64_t compiles() const { return kernels_.compiles(); }

 private:
  Entry& plan_for(const ir::Window& window, bool fuse, StageTimer& timer);
  BoundPlan bound(const Entry& entry, const ir::Window& window, const streams::Batch& batch,
                  devices::Lane lane) const;
  Failures launch(Entry& entry, const BoundPlan& run, const devices::Buffer& checks);

  devices::Backend& backend_;
  Counters& counters_;
  std::string track_;  ///< On a timeline.
  Inspector inspector_;
  devices::KernelCache kernels_;
  GraphCache graphs_;
  fusion::PlanCache<Compiled> plans_;
  Binding binding_;
};

}  // namespace frit::runtime
