#include "runtime/plan_runner.h"

#include <bit>
#include <limits>

#include "support/error.h"
#include "support/log.h"

namespace frit::runtime {
namespace {

using fusion::Plan;

constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

/// Hands the blocks to the slots that keep them, and frees the rest.
void commit(const Plan& plan, Slots slots, std::vector<devices::Buffer>& blocks) {
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    const auto [bytes, incoming, outgoing] = plan.blocks[i];
    if (incoming != Plan::no_slot && incoming != outgoing) {
      blocks[i] = std::move(slots[incoming]->contents.buffer);
    }
  }
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    const auto [bytes, incoming, outgoing] = plan.blocks[i];
    if (outgoing != Plan::no_slot && incoming != outgoing) {
      slots[outgoing]->contents.buffer = std::move(blocks[i]);
    }
  }
}

}  // namespace

PlanRunner::PlanRunner(Device device, devices::Backend& backend, Counters& counters)
    : backend_(backend),
      counters_(counters),
      track_(to_string(device) + " server"),
      inspector_(device, backend),
      kernels_(backend) {}

Failures PlanRunner::run(const ir::Window& window, const streams::Batch& batch, devices::Lane lane) {
  StageTimer timer(track_);
  const Slots slots = batch.storages;
  Entry& entry = plan_for(window, batch.mode == ExecutionMode::fused, timer);
  std::vector<devices::Buffer> blocks;
  bind(entry, window, slots, lane, blocks);
  timer.lap("bind");

  Failures failures;
  try {
    const bool is_first_run = !std::exchange(entry.state.has_run, true);
    const BoundPlan bound = {batch,  window,    entry.plan, entry.registers,
                             bases_, launches_, lane,       is_first_run};
    const auto queue_launches = [&] {
      if (inspector_.wants(bound)) {
        inspector_.run(bound);
      } else {
        launch(entry.state.replays[lane], lane);
      }
    };
    backend_.lanes().order(lane, [&] { return accesses_of(bound); }, queue_launches);
    counters_.kernels_launched += std::ssize(launches_);
    failures = read_checks(entry.plan, window, lane, blocks);
  } catch (...) {
    const std::string cause = message_of(std::current_exception());
    for (int op = 0; op < window.op_count(); ++op) failures.push_back({op, cause});
  }
  commit(entry.plan, slots, blocks);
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

/// Gets the plan's memory into `blocks`, with the check records last, and fills in the launches.
void PlanRunner::bind(const Entry& entry, const ir::Window& window, Slots slots, devices::Lane lane,
                      std::vector<devices::Buffer>& blocks) {
  const Plan& plan = entry.plan;
  devices::Allocator& allocator = backend_.allocator();
  for (const int slot : plan.replaced_slots) slots[slot]->contents.buffer = {};

  bases_.assign(Plan::first_block_base, 0);
  blocks.resize(plan.blocks.size());
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    const Plan::Block& block = plan.blocks[i];
    const bool is_new = block.incoming_slot == Plan::no_slot;
    if (is_new) blocks[i] = allocator.allocate(entry.registers[block.bytes], lane);
    bases_.push_back(reinterpret_cast<ir::Word>(
        is_new ? blocks[i].data() : memory_of(*slots[block.incoming_slot], allocator, lane)));
  }
  bases_.insert(bases_.end(), window.scalars.begin(), window.scalars.end());
  if (!plan.checked_ops.empty()) {
    const std::vector<Plan::CheckRecord> blank(plan.checked_ops.size());
    void* records =
        blocks.emplace_back(allocator.allocate(std::ssize(std::as_bytes(std::span(blank))), lane)).data();
    upload(backend_, lane, records, std::as_bytes(std::span(blank)));
    bases_[Plan::checks_base] = reinterpret_cast<ir::Word>(records);
  }

  arguments_.resize(plan.arguments.size());
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    arguments_[i] = entry.registers[plan.arguments[i].offset] + bases_[plan.arguments[i].base];
  }
  launches_.clear();
  for (const Plan::Launch& launch : plan.launches) {
    launches_.push_back(
        {entry.state.executables[launch.kernel].get(), plan.arguments_of(launch, arguments_)});
  }
}

std::span<const devices::Access> PlanRunner::accesses_of(const BoundPlan& run) {
  accesses_.clear();
  const auto add = [&](std::size_t base, bool writes) {
    accesses_.push_back({std::bit_cast<const void*>(run.bases[base]), writes});
  };
  for (std::size_t i = 0; i < run.plan.blocks.size(); ++i) {
    const int slot = run.plan.blocks[i].incoming_slot;
    // The plan may store anything in the block of an input that does not outlive it.
    add(Plan::first_block_base + i, slot == Plan::no_slot || run.window.slots[slot].fate != ir::Fate::lives ||
                                        run.batch.is_written[slot] != 0);
  }
  if (!run.plan.checked_ops.empty()) add(Plan::checks_base, true);
  return accesses_;
}

void PlanRunner::launch(Replay& replay, devices::Lane lane) {
  // Neither step runs anything, so after a failure the plan still runs exactly once.
  try {
    if (++replay.runs >= replay.next_capture) {
      replay.next_capture = never;
      if (launches_.size() > 1) {
        replay.graph = backend_.begin_graph(lane);
        for (const devices::Launch& launch : launches_) replay.graph->add(launch);
        replay.graph->end();
        replay.graph->instantiate();
        ++counters_.graph_captures;
      }
    }
    if (replay.graph) replay.graph->update(launches_);
  } catch (const DeviceError& error) {
    log_message(LogLevel::info, "running a plan without its graph: {}", error.what());
    replay.graph = nullptr;
    replay.next_capture = 2 * replay.runs;
  }

  if (replay.graph) {
    replay.graph->replay();
    ++counters_.graph_replays;
  } else {
    backend_.run(lane, launches_);
  }
}

Failures PlanRunner::read_checks(const Plan& plan, const ir::Window& window, devices::Lane lane,
                                 const std::vector<devices::Buffer>& blocks) {
  Failures failures;
  if (plan.checked_ops.empty()) return failures;
  std::vector<Plan::CheckRecord> records(plan.checked_ops.size());
  download(backend_, lane, std::as_writable_bytes(std::span(records)), blocks.back().data());
  for (std::size_t i = 0; i < records.size(); ++i) {
    const int op = plan.checked_ops[i];
    if (records[i].failed != 0) failures.push_back({op, bad_index_cause(window, op, records[i].index)});
  }
  return failures;
}

void PlanRunner::drop_graphs() {
  for (Entry& entry : plans_.entries()) {
    for (Replay& replay : entry.state.replays) {
      if (!replay.graph) continue;
      replay.graph = nullptr;
      replay.next_capture = 2 * replay.runs;
    }
  }
}

void PlanRunner::clear() {
  plans_.clear();
  kernels_.clear();
}

}  // namespace frit::runtime
