#include "runtime/server.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include <frit/profiler.h>

#include "devices/registry.h"
#include "runtime/reference_runner.h"
#include "support/error.h"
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
  runtime::CapturePolicy::current();
  const auto limit = bytes_setting("FRIT_BYTES_LIMIT");
  std::unique_ptr<devices::Backend> backend = devices::open_backend(device);
  if (limit) backend->allocator().set_limit(*limit);
  return backend;
}

ExecutionMode initial_mode() {
  return flag_setting("FRIT_FUSION").value_or(true) ? ExecutionMode::fused : ExecutionMode::op_by_op;
}

/// Lets a task that must not throw hand its exception to the thread that waits for it.
streams::DeviceQueues::Completion catching(const FusionServer::Task& task, std::exception_ptr& error) {
  return [&](const streams::Batch& batch) {
    try {
      task(batch);
    } catch (...) {
      error = std::current_exception();
    }
  };
}

}  // namespace

FusionServer& FusionServer::of(Device device) {
  if (FusionServer* server = servers.find(device)) return *server;
  streams::Dispatcher::require_unforked();
  const std::scoped_lock lock(servers.starting);
  if (FusionServer* server = servers.find(device)) return *server;
  auto* server = new FusionServer(device);
  servers.newest = new Servers::Link{server, servers.newest};
  watch_for_fork();
  // Registered after the driver's own handlers, so that it runs before them.
  std::atexit([] {
    for (FusionServer* each : started()) each->dispatcher().drain();
  });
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
      dispatcher_(storages_, [this](streams::Batch& batch) { execute(batch); }) {}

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

void FusionServer::finish(Stream stream, std::span<const streams::Use> uses, const Task& task, bool pin) {
  dispatcher_.require_may_wait();
  std::exception_ptr error;
  dispatcher_.wait(queues_.submit(queues_.queue_of(stream), uses, catching(task, error), pin));
  if (error) std::rethrow_exception(error);
}

void FusionServer::finish(const Task& task) {
  dispatcher_.require_may_wait();
  std::exception_ptr error;
  dispatcher_.wait(queues_.submit(catching(task, error)));
  if (error) std::rethrow_exception(error);
}

void FusionServer::execute(streams::Batch& batch) {
  if (!batch.window.ops.empty()) {
    run_or_divide(batch.window, batch);
    counters_.ops += batch.window.op_count();
  }
  if (batch.completion) batch.completion(batch);
}

// A window that cannot be compiled or does not fit in memory has changed nothing. Its two parts are tried in
// turn, down to the ops that cannot run even alone.
void FusionServer::run_or_divide(const ir::Window& window, const streams::Batch& batch) {
  try {
    with_room([&] { run_whole(window, batch); });
    return;
  } catch (...) {
    if (window.op_count() == 1) {
      fail_ops(window, batch, {{0, message_of(std::current_exception())}});
      return;
    }
  }
  const int cut = window.cheapest_cut();
  run_or_divide(window.part(0, cut), batch);
  run_or_divide(window.part(cut, window.op_count()), batch);
}

void FusionServer::run_whole(const ir::Window& window, const streams::Batch& batch) {
  if (!runtime::has_fault(batch.storages)) {
    const runtime::Failures failures = run(window, batch);
    if (!failures.empty()) fail_ops(window, batch, failures);
    return;
  }
  const std::vector<int> healthy = runtime::healthy_ops(window, batch.storages);
  runtime::Failures failures = run(window.select(healthy), batch);
  for (runtime::Failure& failure : failures) failure.op = healthy[failure.op];
  fail_ops(window, batch, failures);
}

runtime::Failures FusionServer::run(const ir::Window& window, const streams::Batch& batch) {
  const devices::Lane lane = lane_of(*batch.stream);
  return batch.mode == ExecutionMode::reference
             ? runtime::run_on_reference(window, batch.storages, *backend_, lane)
             : plans_.run(window, batch, lane);
}

void FusionServer::fail_ops(const ir::Window& window, const streams::Batch& batch,
                            const runtime::Failures& failures) {
  for (const runtime::FaultPointer& fault : runtime::spread_faults(window, batch.storages, failures)) {
    faults_.add(fault, batch.stream->number);
  }
}

// Other streams' queues may be all that still holds some dropped tensors. The allocator trims its own pool.
void FusionServer::make_room() {
  queues_.flush_to_free_memory();
  dispatcher_.run_independent_batches([&](const streams::Batch& batch) { return try_to_run_early(batch); });
  plans_.graphs().clear();
  backend_->wait_for_all();
}

bool FusionServer::try_to_run_early(const streams::Batch& batch) {
  std::int64_t gain = 0;
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    const Storage& storage = *batch.storages[slot];
    const bool dies = batch.window.slots[slot].fate == ir::Fate::dies;
    if (dies == (storage.contents.data() != nullptr)) gain += dies ? storage.weight() : -storage.weight();
  }
  if (gain <= 0) return false;
  try {
    run_whole(batch.window, batch);
  } catch (const std::exception&) {
    return false;  // It gets its own turn, with more room.
  }
  counters_.ops += batch.window.op_count();
  return true;
}

}  // namespace frit::detail
