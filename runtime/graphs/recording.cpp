#include "runtime/graphs/recording.h"

#include <algorithm>

#include "support/log.h"

namespace frit::runtime {

Recording::Recording(detail::FusionServer& server, streams::Tape tape, Draws draws,
                     std::shared_ptr<ScratchPool> scratch)
    : server_(server), scratch_(std::move(scratch)), draws_(std::move(draws)) {
  for (streams::TapedWindow& taped : tape.windows) {
    const streams::Batch& batch = *taped.batch;
    for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
      if (batch.window.slots[slot].fate == ir::Fate::dies) continue;
      uses_.push_back({batch.storages[slot], batch.is_written[slot] != 0});
    }
    steps_.push_back({std::move(taped)});
  }
}

bool Recording::has_plan(const Step& step) const {
  const streams::Batch& batch = *step.taped.batch;
  return !batch.window.ops.empty() && batch.mode != ExecutionMode::reference &&
         server_.plans().alternatives_for(batch).empty();
}

PlanRunner::Entry& Recording::entry_of(Step& step) {
  if (!step.entry) step.entry = server_.plans().compile(*step.taped.batch);
  return *step.entry;
}

void Recording::build(Stream stream) {
  server_.finish(stream, uses_, [&](const streams::Batch& batch) {
    built_rail_ = server_.rail_of(*batch.stream);
    for (Step& step : steps_) {
      if (!has_plan(step)) continue;
      server_.executor().with_room(
          [&] { server_.plans().prepare(entry_of(step), *step.taped.batch, built_rail_, *scratch_); });
    }
  });
}

void Recording::replay(Stream stream) {
  streams::DeviceQueues& queues = server_.queues();
  streams::Queue& queue = queues.queue_of(stream);
  queues.require_not_captured(queue);  // before the generators advance
  auto run_steps = [self = shared_from_this(), replacements = draws_.next()](const streams::Batch& batch) {
    for (const auto& [window, scalar, value] : replacements) {
      self->steps_[window].taped.batch->window.scalars[scalar] = value;
    }
    for (Step& step : self->steps_) {
      step.taped.batch->stream = batch.stream;
      self->run(step);
    }
  };
  server_.dispatcher().start(queues.submit(queue, uses_, std::move(run_steps)));
}

void Recording::run(Step& step) {
  const streams::Batch& batch = *step.taped.batch;
  PackedWeights::forget_written(batch);
  for (const int slot : step.taped.outputs) {
    batch.storages[slot]->contents.fault = nullptr;
    batch.storages[slot]->contents.doubts = nullptr;
  }
  if (!batch.window.ops.empty() && !try_to_run_plan(step)) run_as_ordinary_window(batch);
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    streams::Contents& contents = batch.storages[slot]->contents;
    if (batch.window.slots[slot].fate == ir::Fate::dies &&
        (contents.buffer || contents.fault || contents.doubts))
      contents = {};
  }
  server_.counters().ops += batch.window.op_count();
  if (batch.completion) batch.completion(batch);
}

bool Recording::try_to_run_plan(Step& step) {
  const streams::Batch& batch = *step.taped.batch;
  Outcome outcome;
  try {
    if (!has_plan(step) || has_fault(batch.storages)) return false;
    const devices::Rail rail = server_.rail_of(*batch.stream);
    outcome = server_.executor().with_room(
        [&] { return server_.plans().replay(entry_of(step), batch, rail, *scratch_); });
  } catch (const std::exception& error) {
    log_message(LogLevel::info, "replaying ops without their plan: {}", error.what());
    return false;
  }
  server_.executor().conclude(batch.window, batch, std::move(outcome));
  return true;
}

// The server can leave out the ops whose inputs have failed, and divide a window that does not fit.
void Recording::run_as_ordinary_window(const streams::Batch& batch) {
  streams::Batch ordinary = batch;
  ordinary.kind = streams::BatchKind::ordinary;
  for (ir::SlotRecord& slot : ordinary.window.slots) {
    // An output may have been resolved since the capture.
    if (slot.fate == ir::Fate::lives) slot.fate = ir::Fate::pinned;
  }
  server_.executor().run_or_divide(ordinary);
}

std::vector<PlanExplanation> Recording::explain() {
  std::vector<PlanExplanation> plans;
  server_.finish([&](const streams::Batch&) {
    for (const Step& step : steps_)
      std::ranges::move(server_.plans().explain(*step.taped.batch), std::back_inserter(plans));
  });
  return plans;
}

std::vector<void*> Recording::native_graphs() {
  std::vector<void*> all;
  server_.finish([&](const streams::Batch&) {
    for (const Step& step : steps_) {
      if (!step.entry) continue;
      for (const auto& [place, segment] : step.entry->state.segments) {
        if (std::get<0>(place) != built_rail_ || !segment->graph) continue;
        std::ranges::copy(segment->graph->native_graphs(), std::back_inserter(all));
      }
    }
  });
  return all;
}

}  // namespace frit::runtime
