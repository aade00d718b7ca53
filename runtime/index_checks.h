#pragma once

#include <list>
#include <optional>
#include <vector>

#include "devices/backend.h"
#include "runtime/faults.h"

// A kernel that meets a bad index says so in pinned memory, and goes on with a good one. To read that at once
// would make the host wait for a GPU in every plan with a gather. So the op's result is only in doubt, and
// doubts follow the ops as faults do. They are settled when somebody needs the value, or syncs.

namespace frit::runtime {

/// What a plan that has been launched leaves behind.
struct Outcome {
  Failures failures;
  devices::Buffer records;  ///< A `Plan::CheckRecord` for each of the checked ops.
  std::vector<int> checked_ops;
};

/// Only the server's work calls it.
class IndexChecks {
 public:
  IndexChecks(devices::Backend& backend, FaultLog& faults) : backend_(backend), faults_(faults) {}

  /// After the last launch of each window, which is the batch's or a part of it. Returns the failures that
  /// are known already.
  Failures follow(const ir::Window& window, const streams::Batch& batch, devices::Rail rail, Outcome outcome);

  /// Turns the storage's doubts into a fault or into nothing, if that needs no wait.
  static void refresh(streams::Storage& storage);
  /// The same, with a wait if it has to.
  void settle(streams::Storage& storage);
  /// Waits for the checks of that stream, or of all, and logs their faults.
  void settle(std::optional<int> stream);

 private:
  struct Check {
    int op;
    std::shared_ptr<streams::Verdict> verdict;
    std::shared_ptr<const streams::Doubts> of_inputs;
  };

  /// One launch of a plan.
  struct Run {
    streams::Batch batch;  ///< Enough of it to describe a fault.
    devices::Buffer records;
    std::unique_ptr<devices::Milestone> end;
    std::vector<Check> checks;
  };

  static void spread_doubts(const ir::Window& window, Slots slots, std::span<Check> checks);
  void settle(const streams::Doubts& doubts);
  void settle(std::list<Run>::iterator run);

  devices::Backend& backend_;
  FaultLog& faults_;
  std::list<Run> runs_;
  std::size_t open_checks_ = 0;
  std::uint64_t next_number_ = 0;
};

}  // namespace frit::runtime
