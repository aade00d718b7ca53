#include "runtime/executor.h"

#include <algorithm>

#include "runtime/reference_runner.h"
#include "support/error.h"

namespace frit::runtime {
namespace {

using streams::Batch;
using streams::Storage;

/// Streams come and go with their threads.
constexpr std::size_t max_remembered_streams = 256;

bool queues_work(const Batch& batch) {
  return batch.stream &&
         (!batch.window.ops.empty() || (batch.completion && batch.purpose == streams::Purpose::work));
}

}  // namespace

bool Executor::take_turn(Batch& batch, Deadline pause) {
  const auto paused = std::ranges::find(paused_, &batch, &Job::batch);
  const bool has_begun = paused != paused_.end();
  if (!has_begun && pause != never && would_delay_a_wait(batch)) return false;
  Job job = has_begun ? std::move(*paused) : Job{&batch};
  if (has_begun) {
    paused_.erase(paused);
  } else {
    begin(job, pause);
  }
  if (!advance(job, pause) || !await_device(job, pause)) {
    paused_.push_back(std::move(job));
    return false;
  }
  if (batch.awaits_device()) {
    uploads_.finish();
    for (const streams::Use use : batch.uses) checks_.settle(*use.storage);
  }
  counters_.ops += batch.window.op_count();
  for (const streams::Use use : batch.uses) make_planar(*use.storage);
  if (batch.completion) batch.completion(batch);
  note_uses(batch);
  return true;
}

// A rail that kept getting more work might never be found idle.
bool Executor::would_delay_a_wait(const Batch& batch) {
  return batch.stream && !is_look(batch) && std::ranges::any_of(paused_, [&](const Job& job) {
           return job.awaited[devices::Rails::place_of_stream(batch.stream->number)];
         });
}

// The rails know a block by its first address, and so cannot tell that two overlap.
void Executor::follow_aliases(const Batch& batch) {
  const auto may_have_alias = [](const Storage* storage) { return storage->may_have_alias.load(); };
  if (batch.has_pinned_slot && std::ranges::any_of(batch.storages, may_have_alias)) {
    backend_.rails().follow_all(rail_of(batch));
  }
}

void Executor::prepare_storages(const Batch& batch) {
  follow_aliases(batch);
  PackedWeights::forget_written(batch);
  for (Storage* storage : batch.storages) {
    if (storage->contents.doubts) IndexChecks::refresh(*storage);
    if (batch.mode != ExecutionMode::fused) make_planar(*storage);
  }
}

// Only a fused plan can read interleaved memory, and one that has paused may still be doing so.
void Executor::make_planar(Storage& storage) {
  streams::Contents& contents = storage.contents;
  if (!contents.interleaving) return;
  finish_paused_plans();
  try {
    backend_.make_planar({static_cast<std::byte*>(contents.data()), static_cast<std::size_t>(storage.bytes)},
                         *contents.interleaving);
  } catch (const std::bad_alloc&) {
    set_fault(storage, std::make_shared<streams::Fault>(streams::Fault{"the host ran out of memory", true}));
  }
  contents.interleaving.reset();
}

void Executor::finish_paused_plans() {
  for (Job& job : paused_) {
    if (job.run) plans_.resume(*job.run, never);
  }
}

void Executor::begin(Job& job, Deadline pause) {
  const Batch& batch = *job.batch;
  const ir::Window& window = batch.window;
  try {
    if (!backend_.has_host_memory() && queues_work(batch)) progress_.end_stretch(rail_of(batch));
    prepare_storages(batch);
    if (!window.ops.empty() && (batch.alternatives.empty() || !try_to_run_with_alternatives(batch))) {
      if (calls_for_pieces(batch)) {
        job.pieces.emplace(window);
      } else if (batch.mode == ExecutionMode::reference || has_fault(batch.storages)) {
        run_or_divide(window, batch);
      } else {
        job.run.emplace(with_room([&] { return plans_.start(window, batch, rail_of(batch), pause); }));
      }
    }
  } catch (...) {
    divide(window, batch, std::current_exception());
  }
  if (pause != never && !backend_.has_host_memory() && batch.awaits_device()) choose_wait(job);
}

void Executor::choose_wait(Job& job) {
  const Batch& batch = *job.batch;
  if (!batch.stream) {
    job.awaited.set();
  } else if (const std::optional<devices::Stretch> stretch = stretch_before_look(batch)) {
    try {
      job.milestone = progress_.end_of(*stretch);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the completion meets it, and reports it.
    }
  } else {
    job.awaited.set(devices::Rails::place_of_stream(batch.stream->number));
  }
}

bool Executor::calls_for_pieces(const Batch& batch) {
  if (batch.window.op_count() < fusion::Novelty::min_ops || batch.mode != ExecutionMode::fused) return false;
  const int stream = batch.stream->number;
  if (novelty_.size() == max_remembered_streams && !novelty_.contains(stream)) novelty_.clear();
  return novelty_[stream].calls_for_pieces(batch.window);
}

/// Returns whether all the window's kernels have been launched.
bool Executor::advance(Job& job, Deadline pause) {
  if (job.run) {
    if (!plans_.resume(*job.run, pause)) return false;
    conclude(job.batch->window, *job.batch, PlanRunner::finish(*job.run));
    job.run.reset();
  }
  while (job.pieces && job.pieces->has_more()) {
    if (has_passed(pause)) return false;
    run_piece(*job.pieces, *job.batch);
  }
  return true;
}

void Executor::run_piece(fusion::Pieces& pieces, const Batch& whole) {
  pieces.take(piece_.window);
  piece_.storages.clear();
  piece_.is_written.clear();
  for (const int slot : pieces.slots()) {
    piece_.storages.push_back(whole.storages[slot]);
    piece_.is_written.push_back(whole.is_written[slot]);
  }
  piece_.stream = whole.stream;
  piece_.ranges = whole.ranges;
  run_or_divide(piece_.window, piece_);
}

// The completion would wait for the device too, but could not pause meanwhile.
bool Executor::await_device(Job& job, Deadline pause) {
  try {
    for (devices::Rail rail = 0; job.awaited.any(); job.awaited.reset(rail++)) {
      if (job.awaited[rail] && !backend_.wait_until(rail, pause)) return false;
    }
    return !job.milestone || job.milestone->wait_until(pause);
  } catch (const DeviceError&) {
    return true;  // The completion meets it, and reports it.
  }
}

void Executor::note_uses(const Batch& batch) {
  if (backend_.has_host_memory() || !queues_work(batch)) return;
  const devices::Stretch stretch = progress_.note_work(rail_of(batch));
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    if (batch.window.slots[slot].fate != ir::Fate::dies) note_use(use_of(batch, slot), stretch);
  }
}

void Executor::run_or_divide(const ir::Window& window, const Batch& batch) {
  try {
    with_room([&] { run_whole(window, batch); });
  } catch (...) {
    divide(window, batch, std::current_exception());
  }
}

void Executor::run_or_divide(const Batch& batch) {
  if (!try_to_run_with_alternatives(batch)) run_or_divide(batch.window, batch);
}

bool Executor::try_to_run_with_alternatives(const Batch& batch) {
  std::vector<Section> sections;
  try {
    const Alternatives chosen = plans_.alternatives_for(batch);
    if (chosen.empty()) return false;
    sections = cut_around(batch, chosen);
  } catch (const std::exception&) {
    return false;  // The ops are right too.
  }
  for (const auto& [window, alternative] : sections) {
    if (!window.ops.empty()) run_or_divide(window, batch);
    if (alternative == nullptr) continue;
    for (const streams::Use use : alternative->uses) make_planar(*use.storage);
    alternative->code({.stream = batch.stream, .uses = alternative->uses});
  }
  return true;
}

// A window that cannot be compiled or does not fit in memory has changed nothing. Its two parts are tried in
// turn, down to the ops that cannot run even alone.
void Executor::divide(const ir::Window& window, const Batch& batch, const std::exception_ptr& error) {
  if (window.op_count() <= 1) {
    fail_ops(window, batch, {{0, message_of(error), lacks_memory(error)}});
    return;
  }
  const int cut = window.cheapest_cut();
  run_or_divide(window.part(0, cut), batch);
  run_or_divide(window.part(cut, window.op_count()), batch);
}

void Executor::run_whole(const ir::Window& window, const Batch& batch) {
  if (batch.mode == ExecutionMode::reference) {
    for (Storage* storage : batch.storages) checks_.settle(*storage);
  }
  if (!has_fault(batch.storages)) {
    const Failures failures = run(window, batch);
    if (!failures.empty()) fail_ops(window, batch, failures);
    return;
  }
  const std::vector<int> healthy = healthy_ops(window, batch.storages);
  Failures failures = run(window.select(healthy), batch);
  for (Failure& failure : failures) failure.op = healthy[failure.op];
  fail_ops(window, batch, failures);
}

Failures Executor::run(const ir::Window& window, const Batch& batch) {
  const devices::Rail rail = rail_of(batch);
  if (batch.mode == ExecutionMode::reference) return run_on_reference(window, batch.storages, backend_, rail);
  PlanRunner::Run run = plans_.start(window, batch, rail, never);
  return checks_.follow(window, batch, rail, PlanRunner::finish(run));
}

void Executor::conclude(const ir::Window& window, const Batch& batch, Outcome outcome) {
  const Failures failures = checks_.follow(window, batch, rail_of(batch), std::move(outcome));
  if (!failures.empty()) fail_ops(window, batch, failures);
}

FaultPointer Executor::fault_of(Storage& storage) {
  checks_.settle(storage);
  return storage.contents.fault;
}

void Executor::report_faults(std::optional<int> stream) {
  checks_.settle(stream);
  faults_.report(stream);
}

void Executor::fail_ops(const ir::Window& window, const Batch& batch, const Failures& failures) {
  for (const FaultPointer& fault : spread_faults(window, batch, failures))
    faults_.add(fault, batch.stream->number);
}

// Plans that have paused hold scratch memory, and other streams' queues may be all that still holds some
// dropped tensors. The pool goes too, since it may be the driver that lacks memory.
void Executor::make_room() {
  finish_paused_plans();
  plans_.weights().clear();
  queues_.flush_to_free_memory();
  queues_.dispatcher().run_independent_batches([&](const Batch& batch) { return try_to_run_early(batch); });
  plans_.graphs().clear();
  backend_.wait_for_all();
  backend_.allocator().trim();
}

bool Executor::try_to_run_early(const Batch& batch) {
  std::int64_t gain = 0;
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    const Storage& storage = *batch.storages[slot];
    const bool dies = batch.window.slots[slot].fate == ir::Fate::dies;
    if (dies == (storage.contents.data() != nullptr)) gain += dies ? storage.weight() : -storage.weight();
  }
  if (gain <= 0) return false;
  try {
    prepare_storages(batch);
    run_whole(batch.window, batch);
  } catch (const std::exception&) {
    return false;  // It gets its own turn, with more room.
  }
  counters_.ops += batch.window.op_count();
  note_uses(batch);
  return true;
}

}  // namespace frit::runtime
