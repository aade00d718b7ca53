#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "devices/backend.h"
#include "runtime/faults.h"
#include "runtime/plan_runner.h"
#include "streams/device_queues.h"

namespace frit::detail {

/// Everything that one device has once. Servers are never destroyed, so a tensor may outlive `main`.
class FusionServer {
 public:
  /// Starts the device's server on first use. Thread-safe.
  static FusionServer& of(Device device);
  static std::vector<FusionServer*> started();

  Device device() const { return storages_.device(); }
  Stats stats() const;

  // Any thread may use these.
  devices::Lane lane_of(const streams::StreamIdentity& stream) {
    return backend_->lanes().of_stream(stream.number);
  }
  devices::Backend& backend() { return *backend_; }
  streams::StoragePool& storages() { return storages_; }
  streams::DeviceQueues& queues() { return queues_; }
  streams::Dispatcher& dispatcher() { return dispatcher_; }

  /// Finishes all queued work and ends the server thread.
  void stop();

  using Task = std::function<void(const streams::Batch&)>;

  /// Closes the stream's window, runs it and then `task`, and waits. The task may touch `uses`; what it
  /// throws is rethrown here.
  void finish(Stream stream, std::span<const streams::Use> uses, const Task& task, bool pin = false);
  /// The same after the work that has been started, without closing a window.
  void finish(const Task& task);

  // Only the server's work may use these.
  runtime::PlanRunner& plans() { return plans_; }
  runtime::FaultLog& faults() { return faults_; }
  runtime::Counters& counters() { return counters_; }

  /// Runs the window on the batch's storages. What cannot run leaves a fault on its results.
  void run_or_divide(const ir::Window& window, const streams::Batch& batch);
  void fail_ops(const ir::Window& window, const streams::Batch& batch, const runtime::Failures& failures);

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
  explicit FusionServer(Device device);

  void execute(streams::Batch& batch);
  void run_whole(const ir::Window& window, const streams::Batch& batch);
  runtime::Failures run(const ir::Window& window, const streams::Batch& batch);
  void make_room();
  bool try_to_run_early(const streams::Batch& batch);

  std::unique_ptr<devices::Backend> backend_;
  runtime::Counters counters_;
  runtime::PlanRunner plans_;
  runtime::FaultLog faults_;
  streams::StoragePool storages_;
  streams::DeviceQueues queues_;
  streams::Dispatcher dispatcher_;  ///< Last, since its thread cannot be taken back if another member throws.
};

}  // namespace frit::detail
