#pragma once

#include <array>
#include <memory>
#include <vector>

#include "devices/backend.h"
#include "devices/kernel_cache.h"
#include "fusion/plan_cache.h"
#include "runtime/inspection/inspector.h"
#include "runtime/inspection/stage_timer.h"
#include "runtime/runner.h"

namespace frit::runtime {

/// Runs windows as compiled plans, and hot plans as graphs. Only the server's work calls it.
class PlanRunner {
 public:
  PlanRunner(Device device, devices::Backend& backend, Counters& counters);

  /// Finds or makes the plan, and allocates its memory. If it throws, no value that is still needed has
  /// changed. From the first launch on, errors are reported as failures.
  Failures run(const ir::Window& window, const streams::Batch& batch, devices::Lane lane);

  Inspector& inspector() { return inspector_; }
  void drop_graphs();
  void clear();
  std::int64_t compiles() const { return kernels_.compiles(); }

 private:
  /// Each lane has its own graph, since a device runs the replays of one graph one after another.
  struct Replay {
    std::unique_ptr<devices::Graph> graph;
    std::int64_t runs = 0;
    std::int64_t next_capture = 3;  ///< The run at which to try.
  };
  struct Compiled {
    devices::KernelCache::Executables executables;
    std::array<Replay, devices::max_lanes> replays;
    bool has_run = false;
  };
  using Entry = fusion::PlanCache<Compiled>::Entry;

  Entry& plan_for(const ir::Window& window, bool fuse, StageTimer& timer);
  void bind(const Entry& entry, const ir::Window& window, Slots slots, devices::Lane lane,
            std::vector<devices::Buffer>& blocks);
  std::span<const devices::Access> accesses_of(const BoundPlan& run);
  void launch(Replay& replay, devices::Lane lane);
  Failures read_checks(const fusion::Plan& plan, const ir::Window& window, devices::Lane lane,
                       const std::vector<devices::Buffer>& blocks);

  devices::Backend& backend_;
  Counters& counters_;
  std::string track_;  ///< On a timeline.
  Inspector inspector_;
  devices::KernelCache kernels_;
  fusion::PlanCache<Compiled> plans_;

  // Kept between runs to spare the heap.
  std::vector<ir::Word> bases_;
  std::vector<ir::Word> arguments_;
  std::vector<devices::Launch> launches_;
  std::vector<devices::Access> accesses_;
};

}  // namespace frit::runtime
