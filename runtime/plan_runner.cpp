#include "runtime/plan_runner.h"

#include "runtime/custom_op.h"
#include "runtime/graphs/module_watch.h"
#include "runtime/inspection/description.h"
#include "support/error.h"
#include "support/failure_injection.h"

namespace frit::runtime {
namespace {

using fusion::Plan;

Binding::Subject subject_of(const PlanRunner::Entry& entry, const ir::Window& window,
                            const streams::Batch& batch, devices::Rail rail) {
  return {entry.plan, entry.registers, entry.state.executables, window, batch, rail};
}

/// For the exception that is being handled.
Failures failures_of_all(const ir::Window& window) {
  const std::exception_ptr error = std::current_exception();
  Failures failures(window.op_count(), {0, message_of(error), lacks_memory(error)});
  for (int op = 0; op < window.op_count(); ++op) failures[op].op = op;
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
      weights_(backend),
      binding_(std::make_unique<Binding>(backend, weights_)) {}

PlanRunner::Run PlanRunner::start(const ir::Window& window, const streams::Batch& batch, devices::Rail rail,
                                  Deadline pause) {
  StageTimer timer(track_);
  Run run;
  const ir::Window* const marked = with_marks(window, batch.storages);
  run.entry_ = plan_for(marked != nullptr ? *marked : window, batch.mode == ExecutionMode::fused, timer);
  run.window_ = &window;
  run.slots_ = batch.storages;
  run.rail_ = rail;
  run.memory_ = binding_->bind(subject_of(*run.entry_, window, batch, rail));
  run.checks_ = std::move(run.memory_.checks);
  timer.lap("bind");
  try {
    run.launches_left_ = launch(*run.entry_, bound(*run.entry_, window, batch, rail), pause);
  } catch (...) {
    run.failures_ = failures_of_all(window);
  }
  if (run.launches_left_ == 0) {
    commit(run);
  } else {
    run.binding_ = std::exchange(binding_, std::make_unique<Binding>(backend_, weights_));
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
    backend_.rails().order(
        run.rail_, [&] { return run.binding_->accesses(); },
        [&] { run.launches_left_ = backend_.run_until(run.rail_, launches, first, pause); });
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

Outcome PlanRunner::finish(Run& run) {
  return {std::move(run.failures_), std::move(run.checks_), run.entry_->plan.checked_ops};
}

/// A copy of the window with a mark on each slot that is interleaved, or null if it would be the same. The
/// verifier knows only planar slots.
const ir::Window* PlanRunner::with_marks(const ir::Window& window, Slots slots) {
  const auto is_interleaved = [](const streams::Storage* storage) {
    return storage->contents.interleaving.has_value();
  };
  if (std::ranges::none_of(slots, is_interleaved) && !inspector_.verifies()) return nullptr;
  marked_ = window;
  marked_.is_cut_short &= !inspector_.verifies();
  for (int slot = 0; slot < window.slot_count(); ++slot) {
    if (const auto& interleaving = slots[slot]->contents.interleaving)
      marked_.mark_interleaved(slot, *interleaving);
  }
  return &marked_;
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

std::shared_ptr<fusion::PlanCache<std::monostate>::Entry> PlanRunner::draft_for(const ir::Window& window,
                                                                                ExecutionMode mode) {
  const bool fuse = mode == ExecutionMode::fused;
  const auto known = drafts_.find(window, fuse);
  return known ? known : drafts_.insert(window, fuse, fusion::make_plan(window, backend_.target(), fuse), {});
}

// They count the ops of a whole window, and the interpreter is there to give the meaning.
Alternatives PlanRunner::alternatives_for(const streams::Batch& batch) {
  if (batch.alternatives.empty() || !batch.window.numbers.empty() || batch.mode == ExecutionMode::reference)
    return {};
  return choose_alternatives(batch, draft_for(batch.window, batch.mode)->plan);
}

std::vector<PlanExplanation> PlanRunner::explain(const streams::Batch& batch) {
  std::vector<PlanExplanation> plans;
  const auto add = [&](const ir::Window& window, const std::function<void(const streams::Batch&)>& code) {
    if (!window.ops.empty()) {
      const auto draft = draft_for(window, batch.mode);
      plans.push_back(describe(draft->plan, draft->registers, window, batch, backend_.properties()));
    }
    if (const auto* custom = code.target<CustomOp>()) plans.push_back(custom->describe());
  };
  const Alternatives chosen = alternatives_for(batch);
  if (chosen.empty()) {
    add(batch.window, batch.completion);
    return plans;
  }
  for (const auto& [window, code] : cut_around(batch, chosen))
    add(window, code != nullptr ? code->code : batch.completion);
  return plans;
}

PlanRunner::Entry PlanRunner::compile(const streams::Batch& batch) {
  Entry entry = {.fuse = batch.mode == ExecutionMode::fused};
  entry.plan = fusion::make_plan(batch.window, backend_.target(), entry.fuse);
  entry.plan.sizes.evaluate(batch.window.integers, entry.registers);
  entry.state.executables = kernels_.get(entry.plan.kernels);
  return entry;
}

void PlanRunner::prepare(Entry& entry, const streams::Batch& batch, devices::Rail rail,
                         ScratchPool& scratch) {
  const Binding::Memory memory =
      binding_->bind_in_place(subject_of(entry, batch.window, batch, rail), scratch);
  graphs_.graphs_for(bound(entry, batch.window, batch, rail), entry.state.segments);
}

Outcome PlanRunner::replay(Entry& entry, const streams::Batch& batch, devices::Rail rail,
                           ScratchPool& scratch) {
  Binding::Memory memory = binding_->bind_in_place(subject_of(entry, batch.window, batch, rail), scratch);
  Outcome outcome = {.records = std::move(memory.checks), .checked_ops = entry.plan.checked_ops};
  try {
    launch(entry, bound(entry, batch.window, batch, rail), never);
  } catch (...) {
    outcome.failures = failures_of_all(batch.window);
  }
  return outcome;
}

BoundPlan PlanRunner::bound(const Entry& entry, const ir::Window& window, const streams::Batch& batch,
                            devices::Rail rail) const {
  return {batch,
          window,
          entry.plan,
          entry.registers,
          binding_->bases(),
          binding_->launches(),
          rail,
          !entry.state.has_run};
}

/// Returns how many launches are left.
std::size_t PlanRunner::launch(Entry& entry, const BoundPlan& run, Deadline pause) {
  entry.state.has_run = true;
  note_modules(run.batch);
  std::size_t left = 0;
  const auto queue_launches = [&] {
    fail_if_injected(FailureSite::launch, "a launch");
    if (inspector_.wants(run)) {
      inspector_.run(run);
    } else {
      left = launch_until(run, graphs_.graphs_for(run, entry.state.segments), pause);
    }
  };
  backend_.rails().order(run.rail, [&] { return binding_->accesses(); }, queue_launches);
  counters_.kernels_launched += std::ssize(run.launches);
  return left;
}

std::size_t PlanRunner::launch_until(const BoundPlan& run, std::span<const Segment* const> graphs,
                                     Deadline pause) {
  const std::size_t count = run.launches.size();
  std::size_t next = 0;
  const auto reaches = [&](std::size_t end) {
    if (next < end)
      next = end - backend_.run_until(run.rail, run.launches.subspan(next, end - next), 0, pause);
    return next == end;
  };
  for (const Segment* segment : graphs) {
    if (!reaches(segment->first)) return count - next;
    const std::size_t left = segment->graph->replay_until(pause);
    ++counters_.graph_replays;
    next += segment->count - left;
    if (left > 0) return count - next;
  }
  reaches(count);
  return count - next;
}

void PlanRunner::clear() {
  plans_.clear();
  drafts_.clear();
  weights_.clear();
  kernels_.clear();
}

}  // namespace frit::runtime
