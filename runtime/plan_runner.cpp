#include "runtime/plan_runner.h"

#include "support/error.h"
#include "support/failure_injection.h"

namespace frit::runtime {
namespace {

using fusion::Plan;

Binding::Subject subject_of(const PlanRunner::Entry& entry, const ir::Window& window,
                            const streams::Batch& batch, devices::Lane lane) {
  return {entry.plan, entry.registers, entry.state.executables, window, batch, lane};
}

Failures read_checks(const Plan& plan, const ir::Window& window, devices::Backend& backend,
                     devices::Lane lane, const devices::Buffer& checks) {
  Failures failures;
  if (!checks) return failures;
  std::vector<Plan::CheckRecord> records(plan.checked_ops.size());
  download(backend, lane, std::as_writable_bytes(std::span(records)), checks.data());
  for (std::size_t i = 0; i < records.size(); ++i) {
    const int op = plan.checked_ops[i];
    if (records[i].failed != 0) failures.push_back({op, bad_index_cause(window, op, records[i].index)});
  }
  return failures;
}

/// For the exception that is being handled.
Failures failures_of_all(const ir::Window& window) {
  const std::string cause = message_of(std::current_exception());
  Failures failures;
  for (int op = 0; op < window.op_count(); ++op) failures.push_back({op, cause});
  return failures;
}

}  // namespace

PlanRunner::PlanRunner(Device device, devices::Backend& backend, Counters& counters)
    : backend_(backend),
      counters_(counters),
      track_(to_string(device) + " server"),
      inspector_(device, backend),
      kernels_(backend),
      graphs_(backend, counters),
      binding_(std::make_unique<Binding>(backend)) {}

PlanRunner::Run PlanRunner::start(const ir::Window& window, const streams::Batch& batch, devices::Lane lane,
                                  Deadline pause) {
  StageTimer timer(track_);
  Run run;
  run.entry_ = plan_for(window, batch.mode == ExecutionMode::fused, timer);
  run.window_ = &window;
  run.slots_ = batch.storages;
  run.lane_ = lane;
  run.memory_ = binding_->bind(subject_of(*run.entry_, window, batch, lane));
  run.checks_ = std::move(run.memory_.checks);
  timer.lap("bind");
  try {
    run.launches_left_ = launch(*run.entry_, bound(*run.entry_, window, batch, lane), pause);
  } catch (...) {
    run.failures_ = failures_of_all(window);
  }
  if (run.launches_left_ == 0) {
    commit(run);
  } else {
    run.binding_ = std::exchange(binding_, std::make_unique<Binding>(backend_));
  }
  timer.lap("launch");
  return run;
}

bool PlanRunner::resume(Run& run, Deadline pause) {
  if (run.launches_left_ == 0) return true;
  if (has_passed(pause)) return false;
  StageTimer timer(track_);
  const std::span<const devices::Launch> launches = run.binding_->launches();
  const std::size_t first = launches.size() - std::exchange(run.launches_left_, 0);
  try {
    backend_.lanes().order(
        run.lane_, [&] { return run.binding_->accesses(); },
        [&] { run.launches_left_ = backend_.run_until(run.lane_, launches, first, pause); });
  } catch (...) {
    run.failures_ = failures_of_all(*run.window_);
  }
  timer.lap("launch");
  if (run.launches_left_ > 0) return false;
  binding_ = std::move(run.binding_);
  commit(run);
  return true;
}

void PlanRunner::commit(Run& run) {
  run.memory_.commit(run.entry_->plan, run.slots_);
  const Binding::Memory released = std::move(run.memory_);
}

Failures PlanRunner::finish(Run& run) {
  if (!run.failures_.empty()) return std::move(run.failures_);
  try {
    return read_checks(run.entry_->plan, *run.window_, backend_, run.lane_, run.checks_);
  } catch (...) {
    return failures_of_all(*run.window_);
  }
}

std::shared_ptr<PlanRunner::Entry> PlanRunner::plan_for(const ir::Window& window, bool fuse,
                                                        StageTimer& timer) {
  std::shared_ptr<Entry> known = plans_.find(window, fuse);
  timer.lap("lookup");
  if (known != nullptr) {
    ++counters_.plan_hits;
    return known;
  }
  ++counters_.plan_misses;
  Plan plan = fusion::make_plan(window, backend_.target(), fuse);
  timer.lap("plan");
  Compiled compiled = {kernels_.get(plan.kernels)};
  timer.lap("compile");
  return plans_.insert(window, fuse, std::move(plan), std::move(compiled));
}

PlanRunner::Entry PlanRunner::compile(const streams::Batch& batch) {
  Entry entry = {.fuse = batch.mode == ExecutionMode::fused};
  entry.plan = fusion::make_plan(batch.window, backend_.target(), entry.fuse);
  entry.plan.sizes.evaluate(batch.window.integers, entry.registers);
  entry.state.executables = kernels_.get(entry.plan.kernels);
  return entry;
}

void PlanRunner::prepare(Entry& entry, const streams::Batch& batch, devices::Lane lane,
                         ScratchPool& scratch) {
  const Binding::Memory memory =
      binding_->bind_in_place(subject_of(entry, batch.window, batch, lane), scratch);
  graphs_.prepare(bound(entry, batch.window, batch, lane), entry.state.segments);
}

Failures PlanRunner::replay(Entry& entry, const streams::Batch& batch, devices::Lane lane,
                            ScratchPool& scratch) {
  const Binding::Memory memory =
      binding_->bind_in_place(subject_of(entry, batch.window, batch, lane), scratch);
  try {
    launch(entry, bound(entry, batch.window, batch, lane), never);
    return read_checks(entry.plan, batch.window, backend_, lane, memory.checks);
  } catch (...) {
    return failures_of_all(batch.window);
  }
}

BoundPlan PlanRunner::bound(const Entry& entry, const ir::Window& window, const streams::Batch& batch,
                            devices::Lane lane) const {
  return {batch,
          window,
          entry.plan,
          entry.registers,
          binding_->bases(),
          binding_->launches(),
          lane,
          !entry.state.has_run};
}

/// Returns how many launches are left.
std::size_t PlanRunner::launch(Entry& entry, const BoundPlan& run, Deadline pause) {
  entry.state.has_run = true;
  std::size_t left = 0;
  const auto queue_launches = [&] {
    fail_if_injected(FailureSite::launch, "a launch");
    if (inspector_.wants(run)) {
      inspector_.run(run);
    } else {
      graphs_.prepare(run, entry.state.segments);
      left = graphs_.launch(run.lane, pause);
    }
  };
  backend_.lanes().order(run.lane, [&] { return binding_->accesses(); }, queue_launches);
  counters_.kernels_launched += std::ssize(run.launches);
  return left;
}

void PlanRunner::clear() {
  plans_.clear();
  kernels_.clear();
}

}  // namespace frit::runtime
