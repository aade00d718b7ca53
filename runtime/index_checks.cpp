#include "runtime/index_checks.h"

#include <algorithm>
#include <map>

#include "fusion/plan.h"

namespace frit::runtime {
namespace {

using streams::Doubts;
using streams::Storage;

/// It bounds the sets of doubts, in a program that never waits.
constexpr std::size_t max_open_checks = 256;

/// Waits for the kernels. If the device has failed, so have all the ops.
Failures read_records(const ir::Window& window, devices::Milestone* end, const devices::Buffer& records,
                      std::span<const int> ops) {
  Failures failures;
  try {
    if (end != nullptr) end->wait();
  } catch (const DeviceError& error) {
    for (const int op : ops) failures.push_back({op, error.what()});
    return failures;
  }
  const auto* record = static_cast<const fusion::Plan::CheckRecord*>(records.data());
  for (const int op : ops) {
    if (record->failed != 0) failures.push_back({op, bad_index_cause(window, op, record->index)});
    ++record;
  }
  return failures;
}

FaultPointer first_fault(const Doubts* doubts) {
  if (doubts == nullptr) return nullptr;
  const auto failed =
      std::ranges::find_if(doubts->verdicts, [](const auto& each) { return each->fault != nullptr; });
  return failed == doubts->verdicts.end() ? nullptr : (*failed)->fault;
}

/// Makes sets of doubts, and keeps them alive. Null is the empty set.
class Sets {
 public:
  const Doubts* of(std::vector<std::shared_ptr<const streams::Verdict>> verdicts) {
    const auto set = std::make_shared<Doubts>();
    set->verdicts = std::move(verdicts);
    return keep(set);
  }

  const Doubts* keep(const std::shared_ptr<const Doubts>& set) {
    return set ? kept_.emplace_back(set).get() : nullptr;
  }

  const Doubts* join(const Doubts* a, const Doubts* b) {
    if (a == nullptr || a == b) return b;
    if (b == nullptr) return a;
    const auto [known, is_new] = joins_.try_emplace({a, b});
    if (!is_new) return known->second;
    std::vector<std::shared_ptr<const streams::Verdict>> both;
    std::ranges::set_union(a->verdicts, b->verdicts, std::back_inserter(both), {}, &streams::Verdict::number,
                           &streams::Verdict::number);
    std::erase_if(both, [](const auto& each) { return each->is_known && !each->fault; });
    if (both == a->verdicts || both == b->verdicts) return known->second = both == a->verdicts ? a : b;
    return known->second = both.empty() ? nullptr : of(std::move(both));
  }

 private:
  std::vector<std::shared_ptr<const Doubts>> kept_;
  std::map<std::pair<const Doubts*, const Doubts*>, const Doubts*> joins_;
};

std::shared_ptr<const Doubts> shared(const Doubts* set) {
  return set != nullptr ? set->shared_from_this() : nullptr;
}

}  // namespace

Failures IndexChecks::follow(const ir::Window& window, const streams::Batch& batch, devices::Rail rail,
                             Outcome outcome) {
  const std::vector<int>& ops = outcome.checked_ops;
  std::unique_ptr<devices::Milestone> end;
  try {
    if (!ops.empty()) end = backend_.mark(rail);
  } catch (const DeviceError& error) {
    for (const int op : ops) outcome.failures.push_back({op, error.what()});
  }
  std::span<Check> checks;
  if (end && outcome.failures.empty() && ops.size() <= max_open_checks) {
    Run& run = runs_.emplace_back(Run{{.window = window, .stream = batch.stream, .ranges = batch.ranges},
                                      std::move(outcome.records),
                                      std::move(end)});
    for (const int op : ops)
      run.checks.push_back({op, std::make_shared<streams::Verdict>(streams::Verdict{next_number_++})});
    open_checks_ += ops.size();
    checks = run.checks;
  } else {
    std::ranges::move(read_records(window, end.get(), outcome.records, ops),
                      std::back_inserter(outcome.failures));
  }
  const auto is_in_doubt = [](const Storage* storage) { return storage->contents.doubts != nullptr; };
  if (checks.empty() && std::ranges::none_of(batch.storages, is_in_doubt)) return std::move(outcome.failures);

  spread_doubts(window, batch.storages, checks);
  for (Storage* storage : batch.storages) {
    if (storage->may_have_alias) settle(*storage);  // Only a fault spreads to those.
  }
  while (open_checks_ > max_open_checks) settle(runs_.begin());
  return std::move(outcome.failures);
}

void IndexChecks::spread_doubts(const ir::Window& window, Slots slots, std::span<Check> checks) {
  Sets sets;
  std::vector<const Doubts*> doubts;
  for (const Storage* storage : slots) doubts.push_back(sets.keep(storage->contents.doubts));
  std::multimap<int, Check*> by_op;
  for (Check& check : checks) by_op.emplace(check.op, &check);
  auto next = by_op.begin();
  for (int op = 0; op < window.op_count(); ++op) {
    const ir::OpRecord& record = window.ops[op];
    const Doubts* own = nullptr;
    for (const ir::OperandRecord& input : record.inputs()) {
      if (!input.is_scalar()) own = sets.join(own, doubts[input.slot]);
    }
    for (; next != by_op.end() && next->first == op; ++next) {
      next->second->of_inputs = shared(own);
      own = sets.join(own, sets.of({next->second->verdict}));
    }
    const Doubts*& result = doubts[record.result.slot];
    result = result == nullptr || window.overwrites_storage(record) ? own : sets.join(result, own);
  }
  for (int slot = 0; slot < window.slot_count(); ++slot) {
    std::shared_ptr<const Doubts>& kept = slots[slot]->contents.doubts;
    if (window.slots[slot].fate != ir::Fate::dies && kept.get() != doubts[slot]) kept = shared(doubts[slot]);
  }
}

void IndexChecks::refresh(Storage& storage) {
  streams::Contents& contents = storage.contents;
  if (!contents.doubts) return;
  const FaultPointer fault = first_fault(contents.doubts.get());
  if (fault && !contents.fault) set_fault(storage, fault);
  if (fault || std::ranges::all_of(contents.doubts->verdicts, &streams::Verdict::is_known))
    contents.doubts = nullptr;
}

void IndexChecks::settle(Storage& storage) {
  if (storage.contents.doubts) settle(*storage.contents.doubts);
  refresh(storage);
}

void IndexChecks::settle(std::optional<int> stream) {
  const auto is_wanted = [&](const Run& run) {
    return stream.value_or(run.batch.stream->number) == run.batch.stream->number;
  };
  for (auto run = runs_.end(); (run = std::ranges::find_if(runs_, is_wanted)) != runs_.end();) settle(run);
}

void IndexChecks::settle(const Doubts& doubts) {
  for (const auto& verdict : doubts.verdicts) {
    if (verdict->is_known) continue;
    const auto run = std::ranges::find_if(runs_, [&](const Run& each) {
      return verdict->number >= each.checks.front().verdict->number &&
             verdict->number <= each.checks.back().verdict->number;
    });
    if (run != runs_.end()) settle(run);
  }
}

// An op whose inputs have failed has no fault of its own, so the earlier checks come first.
void IndexChecks::settle(std::list<Run>::iterator run) {
  auto [batch, records, end, checks] = std::move(*run);
  runs_.erase(run);
  open_checks_ -= checks.size();
  std::vector<int> ops;
  for (const Check& check : checks) ops.push_back(check.op);
  const Failures failures = read_records(batch.window, end.get(), records, ops);
  FaultMaker maker(batch.window, batch, failures);
  std::ranges::stable_sort(checks, {}, &Check::op);
  for (const auto& [op, verdict, of_inputs] : checks) {
    verdict->is_known = true;
    if (failures.empty()) continue;
    if (of_inputs) settle(*of_inputs);
    if (!first_fault(of_inputs.get())) verdict->fault = maker.fault_of(op);
  }
  for (const FaultPointer& fault : maker.made()) faults_.add(fault, batch.stream->number);
}

}  // namespace frit::runtime
