#pragma once

#include <bitset>
#include <list>
#include <map>
#include <optional>

#include "devices/progress.h"
#include "fusion/pieces.h"
#include "runtime/faults.h"
#include "runtime/plan_runner.h"
#include "runtime/transfers.h"
#include "streams/device_queues.h"

namespace frit::runtime {

/// Takes a device's batches through their turns: the window, then the device's own time if somebody needs
/// the results, and then the completion. What cannot run leaves a fault on its results. Only the server's
/// work calls it.
class Executor {
 public:
  Executor(devices::Backend& backend, PlanRunner& plans, FaultLog& faults, Counters& counters,
           streams::DeviceQueues& queues, Uploads& uploads, devices::Progress& progress)
      : backend_(backend),
        plans_(plans),
        faults_(faults),
        counters_(counters),
        queues_(queues),
        uploads_(uploads),
        progress_(progress) {}

  /// As `Dispatcher::Server::take_turn`.
  bool take_turn(streams::Batch& batch, Deadline pause);

  /// Runs a window on the batch's storages, without a pause.
  void run_or_divide(const ir::Window& window, const streams::Batch& batch);
  /// The same for the batch's own window, with the alternatives that should be called.
  void run_or_divide(const streams::Batch& batch);
  /// After the last launch of a window whose inputs have no fault.
  void conclude(const ir::Window& window, const streams::Batch& batch, Outcome outcome);

  /// Null if the storage holds a value. It may have to wait for a check of indices.
  FaultPointer fault_of(streams::Storage& storage);
  /// As `FaultLog::report`, with the checks that are still open.
  void report_faults(std::optional<int> stream);

  /// Calls `allocate`, and if that runs out of memory, frees what can be freed and calls it again.
  template <class Allocate>
  auto with_room(const Allocate& allocate) {
    try {
      return allocate();
    } catch (const devices::OutOfMemory& error) {
      if (error.exceeds_limit()) throw;
      make_room();
      return allocate();
    }
  }

 private:
  using RailSet = std::bitset<devices::max_rails>;

  /// What is left to do for a batch.
  struct Job {
    streams::Batch* batch;
    std::optional<PlanRunner::Run> run;
    std::optional<fusion::Pieces> pieces;
    RailSet awaited;                                ///< The rails that have yet to be found idle.
    std::shared_ptr<devices::Milestone> milestone;  ///< In their place, for a look.
  };

  devices::Rail rail_of(const streams::Batch& batch) {
    return backend_.rails().of_stream(batch.stream->number);
  }
  bool would_delay_a_wait(const streams::Batch& batch);
  void follow_aliases(const streams::Batch& batch);
  void prepare_storages(const streams::Batch& batch);
  void make_planar(streams::Storage& storage);
  void finish_paused_plans();
  void begin(Job& job, Deadline pause);
  bool try_to_run_with_alternatives(const streams::Batch& batch);
  bool calls_for_pieces(const streams::Batch& batch);
  bool advance(Job& job, Deadline pause);
  void run_piece(fusion::Pieces& pieces, const streams::Batch& whole);
  void choose_wait(Job& job);
  bool await_device(Job& job, Deadline pause);
  void note_uses(const streams::Batch& batch);

  void fail_ops(const ir::Window& window, const streams::Batch& batch, const Failures& failures);
  void divide(const ir::Window& window, const streams::Batch& batch, const std::exception_ptr& error);
  void run_whole(const ir::Window& window, const streams::Batch& batch);
  Failures run(const ir::Window& window, const streams::Batch& batch);
  void make_room();
  bool try_to_run_early(const streams::Batch& batch);

  devices::Backend& backend_;
  PlanRunner& plans_;
  FaultLog& faults_;
  Counters& counters_;
  streams::DeviceQueues& queues_;
  Uploads& uploads_;
  devices::Progress& progress_;
  IndexChecks checks_{backend_, faults_};
  std::list<Job> paused_;
  std::map<int, fusion::Novelty> novelty_;  ///< By stream.
  streams::Batch piece_;                    ///< Kept to spare the heap.
};

}  // namespace frit::runtime
