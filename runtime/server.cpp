#include "runtime/server.h"

#include <mutex>

#include <frit/profiler.h>
#include <frit/threads.h>

#include "devices/registry.h"
#include "runtime/distributed/group.h"
#include "support/exit.h"
#include "support/log.h"
#include "support/process.h"
#include "support/settings.h"
#include "support/trace.h"

namespace frit::detail {
namespace {

struct Servers {
  std::mutex starting;
  /// A list that only grows, so that finding a server takes no lock.
  struct Link {
    FusionServer* server;
    const Link* next;
  };
  std::atomic<const Link*> newest = nullptr;

  FusionServer* find(Device device) const {
    const Link* link = newest;
    while (link != nullptr && link->server->device() != device) link = link->next;
    return link != nullptr ? link->server : nullptr;
  }
};

constinit Servers servers;

std::unique_ptr<devices::Backend> open_with_settings(Device device) {
  // These read their settings on first use, and the caller should be the one to hear of a bad value.
  log_enabled(LogLevel::warning);
  phase_start();
  Trace::get();
  cpu_thread_count();
  runtime::CapturePolicy::current();
  const auto limit = bytes_setting("FRIT_BYTES_LIMIT");
  std::unique_ptr<devices::Backend> backend = devices::open_backend(device);
  if (limit) backend->allocator().set_limit(*limit);
  return backend;
}

ExecutionMode initial_mode() {
  return flag_setting("FRIT_FUSION").value_or(true) ? ExecutionMode::fused : ExecutionMode::op_by_op;
}

/// A task that the server runs for a thread that waits, unless that thread has left.
class Errand {
 public:
  explicit Errand(const FusionServer::Task& task) : task_(&task) {}

  void run(const streams::Batch& batch) {
    const std::scoped_lock lock(mutex_);
    try {
      if (task_ != nullptr) (*task_)(batch);
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  /// Returns what the task threw.
  std::exception_ptr leave() {
    const std::scoped_lock lock(mutex_);
    task_ = nullptr;
    return std::exchange(error_, nullptr);
  }

 private:
  std::mutex mutex_;
  const FusionServer::Task* task_;
  std::exception_ptr error_;
};

void drain_at_exit(int /*status*/) {
  for (FusionServer* server : FusionServer::started()) server->dispatcher().drain_what_is_visible();
}

// A vendor's library may be torn down at any time once the exit has begun. The CPU needs none, and so goes on
// serving the threads that the host's destructors may want to join.
void prepare_for_exit(FusionServer& server) {
  at_exit(server.device().type == DeviceType::cpu ? ExitStage::end : ExitStage::start,
          [&server](int /*status*/) { server.dispatcher().keep_other_threads_out(); });
  // The newest server's runs first, while all the devices still work together.
  at_exit(ExitStage::start, drain_at_exit);
  at_exit(ExitStage::handler, drain_at_exit);
}

}  // namespace

FusionServer& FusionServer::of(Device device) {
  if (FusionServer* server = servers.find(device)) return *server;
  streams::Dispatcher::require_unforked();
  const std::scoped_lock lock(servers.starting);
  if (FusionServer* server = servers.find(device)) return *server;
  auto* server = new FusionServer(device);
  servers.newest = new Servers::Link{server, servers.newest};
  prepare_for_exit(*server);
  return *server;
}

std::vector<FusionServer*> FusionServer::started() {
  std::vector<FusionServer*> all;
  for (const Servers::Link* link = servers.newest; link != nullptr; link = link->next) {
    all.push_back(link->server);
  }
  return all;
}

FusionServer::FusionServer(Device device)
    : backend_(open_with_settings(device)),
      plans_(device, *backend_, counters_),
      storages_(device, *this),
      queues_(storages_, dispatcher_, initial_mode()),
      executor_(*backend_, plans_, faults_, counters_, queues_, uploads_, progress_),
      dispatcher_(storages_, *this) {}

void FusionServer::keep_promises(bool is_last) { Group::keep_promises(device(), is_last); }

Stats FusionServer::stats() const {
  return {.ops = counters_.ops,
          .kernels_launched = counters_.kernels_launched,
          .compiles = plans_.compiles(),
          .plan_hits = counters_.plan_hits,
          .plan_misses = counters_.plan_misses,
          .graph_captures = counters_.graph_captures,
          .graph_replays = counters_.graph_replays};
}

void FusionServer::stop() {
  // Custom ops may register more ops, which they cannot once the dispatcher has stopped.
  queues_.flush_all();
  dispatcher_.drain();
  queues_.flush_all();
  dispatcher_.stop();
  backend_->wait_for_all();
}

template <class Submit>
void FusionServer::await(const Task& task, const Submit& submit) {
  dispatcher_.require_may_wait();
  std::shared_ptr<Errand> errand;
  const streams::Ticket ticket = submit([&]() -> Task {
    errand = std::make_shared<Errand>(task);
    return [errand](const streams::Batch& batch) { errand->run(batch); };
  });
  if (!errand) return;
  try {
    dispatcher_.wait(ticket);
  } catch (...) {
    errand->leave();
    throw;
  }
  if (const std::exception_ptr error = errand->leave()) std::rethrow_exception(error);
}

void FusionServer::finish(Stream stream, std::span<const streams::Use> uses, const Task& task) {
  await(task, [&](const auto& make_completion) {
    return queues_.submit(queues_.queue_of(stream), uses, make_completion(), streams::Purpose::wait);
  });
}

streams::Ticket FusionServer::submit_look(Stream stream, streams::Use use,
                                          const std::function<Task()>& make_completion,
                                          streams::Purpose purpose, const std::function<void()>& shortcut) {
  // A GPU's server only launches, and so is soon free.
  const std::function<void()> none;
  return queues_.submit_look(queues_.queue_of(stream), use, make_completion, purpose,
                             backend_->has_host_memory() ? shortcut : none);
}

void FusionServer::look(Stream stream, streams::Use use, const Task& task,
                        const std::function<void()>& shortcut) {
  await(task, [&](const auto& make_completion) {
    return submit_look(stream, use, std::cref(make_completion), streams::Purpose::wait, shortcut);
  });
}

void FusionServer::finish(const Task& task, streams::Purpose purpose) {
  await(task, [&](const auto& make_completion) { return queues_.submit(make_completion(), purpose); });
}

}  // namespace frit::detail
