#pragma once

#include <string>
#include <variant>

#include "devices/backend.h"
#include "devices/kernel_cache.h"
#include "fusion/plan_cache.h"
#include "runtime/alternatives.h"
#include "runtime/binding.h"
#include "runtime/graphs/graph_cache.h"
#include "runtime/index_checks.h"
#include "runtime/inspection/inspector.h"
#include "runtime/inspection/stage_timer.h"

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

  /// A plan on its way through a window, which must outlive it. Other plans may run while it pauses.
  class Run {
    friend class PlanRunner;

    std::shared_ptr<Entry> entry_;
    const ir::Window* window_ = nullptr;
    Slots slots_;
    devices::Rail rail_ = 0;
    std::unique_ptr<Binding> binding_;  ///< Until the last launch, as is the memory.
    Binding::Memory memory_;
    devices::Buffer checks_;
    std::size_t launches_left_ = 0;
    Failures failures_;
  };

  PlanRunner(Device device, devices::Backend& backend, Counters& counters);

  /// Finds or makes the plan, allocates its memory, and launches until `pause`. If it throws, no value that
  /// is still needed has changed. From the first launch on, errors are reported as failures.
  Run start(const ir::Window& window, const streams::Batch& batch, devices::Rail rail, Deadline pause);
  /// Returns whether all has been launched.
  bool resume(Run& run, Deadline pause);
  /// After the last launch.
  static Outcome finish(Run& run);

  // For a taped batch, whose owner keeps the plan. Its results are written where they lie, and its
  // temporaries go to `scratch`.
  Entry compile(const streams::Batch& batch);
  /// All of `replay` but the launches.
  void prepare(Entry& entry, const streams::Batch& batch, devices::Rail rail, ScratchPool& scratch);
  Outcome replay(Entry& entry, const streams::Batch& batch, devices::Rail rail, ScratchPool& scratch);

  /// The code that should be called in place of some of the batch's ops.
  Alternatives alternatives_for(const streams::Batch& batch);
  /// The plans that a batch would run as. Nothing is compiled.
  std::vector<PlanExplanation> explain(const streams::Batch& batch);

  Inspector& inspector() { return inspector_; }
  GraphCache& graphs() { return graphs_; }
  PackedWeights& weights() { return weights_; }
  void clear();
  std::int64_t compiles() const { return kernels_.compiles(); }

 private:
  const ir::Window* with_marks(const ir::Window& window, Slots slots);
  std::shared_ptr<Entry> plan_for(const ir::Window& window, bool fuse, StageTimer& timer);
  std::shared_ptr<fusion::PlanCache<std::monostate>::Entry> draft_for(const ir::Window& window,
                                                                      ExecutionMode mode);
  BoundPlan bound(const Entry& entry, const ir::Window& window, const streams::Batch& batch,
                  devices::Rail rail) const;
  std::size_t launch(Entry& entry, const BoundPlan& run, Deadline pause);
  std::size_t launch_until(const BoundPlan& run, std::span<const Segment* const> graphs, Deadline pause);
  static void commit(Run& run);

  devices::Backend& backend_;
  Counters& counters_;
  std::string track_;  ///< On a timeline.
  Inspector inspector_;
  devices::KernelCache kernels_;
  GraphCache graphs_;
  PackedWeights weights_;
  fusion::PlanCache<Compiled> plans_;
  fusion::PlanCache<std::monostate> drafts_;  ///< Plans that are only looked at.
  std::unique_ptr<Binding> binding_;          ///< For the next plan.
  ir::Window marked_;
};

}  // namespace frit::runtime
