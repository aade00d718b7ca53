#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "devices/backend.h"
#include "runtime/executor.h"

namespace frit::detail {

/// Everything that one device has once. Servers are never destroyed, so a tensor may outlive `main`.
class FusionServer final : streams::Dispatcher::Server {
 public:
  /// Starts the device's server on first use. Thread-safe.
  static FusionServer& of(Device device);
  static std::vector<FusionServer*> started();

  Device device() const { return storages_.device(); }
  Stats stats() const;

  // Any thread may use these.
  devices::Rail rail_of(const streams::StreamIdentity& stream) {
    return backend_->rails().of_stream(stream.number);
  }
  devices::Backend& backend() { return *backend_; }
  devices::Progress& progress() { return progress_; }
  runtime::Uploads& uploads() { return uploads_; }
  streams::StoragePool& storages() { return storages_; }
  streams::DeviceQueues& queues() { return queues_; }
  streams::Dispatcher& dispatcher() { return dispatcher_; }

  /// Finishes all queued work and ends the server thread.
  void stop();

  using Task = std::function<void(const streams::Batch&)>;

  /// Closes the stream's window, runs it and then `task`, and waits. The task may touch `uses`; what it
  /// throws is rethrown here. If the host interrupts the wait, the task has ended or will never run.
  void finish(Stream stream, std::span<const streams::Use> uses, const Task& task);
  /// The same for a task that hands one storage to the host, as `DeviceQueues::submit_look` has it.
  void look(Stream stream, streams::Use use, const Task& task, const std::function<void()>& shortcut);
  /// The same without the wait.
  streams::Ticket submit_look(Stream stream, streams::Use use, const std::function<Task()>& make_completion,
                              streams::Purpose purpose, const std::function<void()>& shortcut);
  /// `finish` after the work that has been started, without closing a window.
  void finish(const Task& task, streams::Purpose purpose = streams::Purpose::call);

  // Only the server's work may use these.
  runtime::PlanRunner& plans() { return plans_; }
  runtime::FaultLog& faults() { return faults_; }
  runtime::Counters& counters() { return counters_; }
  runtime::Executor& executor() { return executor_; }

 private:
  explicit FusionServer(Device device);

  bool take_turn(streams::Batch& batch, Deadline pause) override { return executor_.take_turn(batch, pause); }
  void keep_promises(bool is_last) override;

  template <class Submit>
  void await(const Task& task, const Submit& submit);

  std::unique_ptr<devices::Backend> backend_;
  devices::Progress progress_{*backend_};
  runtime::Uploads uploads_{*backend_};
  runtime::Counters counters_;
  runtime::PlanRunner plans_;
  runtime::FaultLog faults_;
  streams::StoragePool storages_;
  streams::DeviceQueues queues_;
  runtime::Executor executor_;
  streams::Dispatcher dispatcher_;  ///< Last, since its thread cannot be taken back if another member throws.
};

}  // namespace frit::detail
