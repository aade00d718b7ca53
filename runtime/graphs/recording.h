#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/graphs/draws.h"
#include "runtime/graphs/scratch_pool.h"
#include "runtime/server.h"

namespace frit::runtime {

/// What an explicit capture leaves: windows, each with a plan and graphs of its own that no cache evicts.
/// Thread-safe.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  Recording(detail::FusionServer& server, streams::Tape tape, Draws draws,
            std::shared_ptr<ScratchPool> scratch);

  /// Compiles, allocates and builds the graphs for replays on that stream, and runs nothing. A replay does
  /// what is left undone if this throws.
  void build(Stream stream);

  void replay(Stream stream);
  std::vector<PlanExplanation> explain();
  std::vector<void*> native_graphs();

 private:
  struct Step {
    streams::TapedWindow taped;
    std::optional<PlanRunner::Entry> entry;
  };

  // The server's work.
  bool has_plan(const Step& step) const;
  PlanRunner::Entry& entry_of(Step& step);
  void run(Step& step);
  bool try_to_run_plan(Step& step);
  void run_as_ordinary_window(const streams::Batch& batch);

  detail::FusionServer& server_;
  std::shared_ptr<ScratchPool> scratch_;
  Draws draws_;
  std::vector<Step> steps_;
  std::vector<streams::Use> uses_;
  devices::Rail built_rail_ = 0;
};

}  // namespace frit::runtime
