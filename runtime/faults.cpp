#include "runtime/faults.h"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/core.h>

#include "devices/allocator.h"
#include "ir/print.h"

namespace frit::runtime {
namespace {

/// A stream that never syncs keeps its first faults, and the log its newest.
constexpr std::int64_t max_faults_of_a_stream = 64;
constexpr std::size_t max_logged_faults = 1024;

/// Follows faults through a window. `own_fault(op)` is asked for each op whose inputs are sound.
template <class OwnFault>
std::vector<FaultPointer> follow(const ir::Window& window, Slots slots, const OwnFault& own_fault) {
  std::vector<FaultPointer> faults;
  faults.reserve(slots.size());
  for (const streams::Storage* storage : slots) faults.push_back(storage->contents.fault);
  for (int op = 0; op < window.op_count(); ++op) {
    const ir::OpRecord& record = window.ops[op];
    FaultPointer fault;
    for (const ir::OperandRecord& input : record.inputs()) {
      if (!fault && !input.is_scalar()) fault = faults[input.slot];
    }
    if (!fault) fault = own_fault(op);
    FaultPointer& result = faults[record.result.slot];
    if (!result || window.overwrites_storage(record)) result = fault;
  }
  return faults;
}

[[noreturn]] void raise(const streams::Fault& fault) {
  if (fault.lacks_memory) throw OutOfMemoryError(fault.message);
  throw ExecutionError(fault.message);
}

}  // namespace

bool lacks_memory(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const devices::OutOfMemory&) {
    return true;
  } catch (const std::bad_alloc&) {
    return true;
  } catch (...) {
    return false;
  }
}

std::string bad_index_cause(const ir::Window& window, int op, std::int64_t index) {
  const ir::OpRecord& record = window.ops[op];
  if (record.code == OpCode::index_offset) {
    return fmt::format("index {} is out of range for an axis of size {}", index,
                       window.scalars[record.operands[1].data]);
  }
  const int axis = std::countr_zero(record.axes);
  const Layout indexed = window.layout_of(record.code == OpCode::gather ? record.operands[0] : record.result);
  return fmt::format("index {} is out of range for axis {} of size {}", index, axis, indexed.sizes[axis]);
}

FaultPointer FaultMaker::fault_of(int op) {
  const auto failure = std::ranges::find(failures_, op, &Failure::op);
  if (failure == failures_.end()) return nullptr;
  const ir::OpRecord& record = window_.ops[op];
  FaultPointer own;
  FaultPointer& fault = record.info().typing == ir::Typing::indexed
                            ? by_index_[{record.operands[1].slot, failure->cause}]
                            : own;
  if (fault) return fault;
  const Range* range = batch_.range_of(window_.number_of(op));
  const std::string message =
      fmt::format("{}{}: {}, in op {} of its window: {}", prefix_for(range), record.info().name,
                  failure->cause, window_.number_of(op) + 1, ir::op_text(window_, op));
  return fault = made_.emplace_back(
             std::make_shared<streams::Fault>(streams::Fault{message, failure->lacks_memory}));
}

bool has_fault(Slots slots) {
  return std::ranges::any_of(
      slots, [](const streams::Storage* storage) { return storage->contents.fault != nullptr; });
}

std::vector<int> healthy_ops(const ir::Window& window, Slots slots) {
  std::vector<int> healthy;
  follow(window, slots, [&](int op) {
    healthy.push_back(op);
    return nullptr;
  });
  return healthy;
}

std::vector<FaultPointer> spread_faults(const ir::Window& window, const streams::Batch& batch,
                                        const Failures& failures) {
  FaultMaker maker(window, batch, failures);
  const std::vector<FaultPointer> faults =
      follow(window, batch.storages, [&](int op) { return maker.fault_of(op); });
  for (const ir::OpRecord& op : window.ops)
    set_fault(*batch.storages[op.result.slot], faults[op.result.slot]);
  return maker.made();
}

void set_fault(streams::Storage& storage, const FaultPointer& fault) {
  const FaultPointer before = std::exchange(storage.contents.fault, fault);
  if (before == fault || !storage.may_have_alias) return;
  storage.pool->aliases().any_of(storage, [&](streams::Storage& alias) {
    const bool lies_within =
        alias.address >= storage.address && alias.address + alias.bytes <= storage.address + storage.bytes;
    if (!alias.contents.fault || lies_within) alias.contents.fault = fault;
    return false;
  });
}

void FaultLog::add(FaultPointer fault, int stream) {
  std::erase_if(entries_, [](const Entry& entry) { return entry.fault->reported; });
  if (std::ranges::count(entries_, stream, &Entry::stream) == max_faults_of_a_stream) return;
  if (entries_.size() == max_logged_faults) entries_.erase(entries_.begin());
  entries_.push_back({std::move(fault), stream});
}

void FaultLog::report(std::optional<int> stream) {
  FaultPointer oldest;
  std::erase_if(entries_, [&](const Entry& entry) {
    if (stream.value_or(entry.stream) != entry.stream) return false;
    if (!std::exchange(entry.fault->reported, true) && !oldest) oldest = entry.fault;
    return true;
  });
  if (oldest) raise(*oldest);
}

void report_fault(const streams::Storage& storage) {
  const FaultPointer& fault = storage.contents.fault;
  if (!fault) return;
  fault->reported = true;
  raise(*fault);
}

}  // namespace frit::runtime
