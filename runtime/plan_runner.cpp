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

Failures read_checks(const BoundPlan& run, devices::Backend& backend, const devices::Buffer& checks) {
  Failures failures;
  if (!checks) return failures;
  std::vector<Plan::CheckRecord> records(run.plan.checked_ops.size());
  download(backend, run.lane, std::as_writable_bytes(std::span(records)), checks.data());
  for (std::size_t i = 0; i < records.size(); ++i) {
    const int op = run.plan.checked_ops[i];
    if (records[i].failed != 0) failures.push_back({op, bad_index_cause(run.window, op, records[i].index)});
  }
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
      binding_(backend) {}

Failures PlanRunner::run(const ir::Window& window, const streams::Batch& batch, devices::Lane lane) {
  StageTimer timer(track_);
  Entry& entry = plan_for(window, batch.mode == ExecutionMode::fused, timer);
  Binding::Memory memory = binding_.bind(subject_of(entry, window, batch, lane));
  timer.lap("bind");
  Failures failures = launch(entry, bound(entry, window, batch, lane), memory.checks);
  memory.commit(entry.plan, batch.storages);
  timer.lap("launch");
  return failures;
}

PlanRunner::Entry& PlanRunner::plan_for(const ir::Window& window, bool fuse, StageTimer& timer) {
  Entry* known = plans_.find(window, fuse);
  timer.lap("lookup");
  if (known != nullptr) {
    ++counters_.plan_hits;
    return *known;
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
      binding_.bind_in_place(subject_of(entry, batch.window, batch, lane), scratch);
  graphs_.prepare(bound(entry, batch.window, batch, lane), entry.state.segments);
}

Failures PlanRunner::replay(Entry& entry, const streams::Batch& batch, devices::Lane lane,
                            ScratchPool& scratch) {
  const Binding::Memory memory =
      binding_.bind_in_place(subject_of(entry, batch.window, batch, lane), scratch);
  return launch(entry, bound(entry, batch.window, batch, lane), memory.checks);
}

BoundPlan PlanRunner::bound(const Entry& entry, const ir::Window& window, const streams::Batch& batch,
                            devices::Lane lane) const {
  return {batch,
          window,
          entry.plan,
          entry.registers,
          binding_.bases(),
          binding_.launches(),
          lane,
          !entry.state.has_run};
}

Failures PlanRunner::launch(Entry& entry, const BoundPlan& run, const devices::Buffer& checks) {
  entry.state.has_run = true;
  const auto queue_launches = [&] {
    fail_if_injected(FailureSite::launch, "a launch");
    if (inspector_.wants(run)) {
      inspector_.run(run);
    } else {
      graphs_.prepare(run, entry.state.segments);
      graphs_.launch(run.lane);
    }
  };
  try {
    backend_.lanes().order(run.lane, [&] { return binding_.accesses(); }, queue_launches);
    counters_.kernels_launched += std::ssize(run.launches);
    return read_checks(run, backend_, checks);
  } catch (...) {
    const std::string cause = message_of(std::current_exception());
    Failures failures;
    for (int op = 0; op < run.window.op_count(); ++op) failures.push_back({op, cause});
    return failures;
  }
}

void PlanRunner::clear() {
  plans_.clear();
  kernels_.clear();
}

}  // namespace frit::runtime
