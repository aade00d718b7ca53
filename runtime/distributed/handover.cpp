#include "runtime/distributed/handover.h"

#include "runtime/transfers.h"
#include "support/error.h"

namespace frit::distributed {

using detail::FusionServer;
using streams::Use;

Handover::Handover(FusionServer& server, const streams::Batch& batch)
    : server_(server), stream_(batch.stream->number), range_(batch.completion_range) {
  for (const Use use : batch.uses) {
    const runtime::FaultPointer fault = server.executor().fault_of(*use.storage);
    if (obstacle_ || !fault) continue;
    obstacle_ = fault->message;
    outcome_.lacks_memory = fault->lacks_memory;
  }
  try {
    if (!obstacle_) prepare(batch.uses, server.rail_of(*batch.stream));
  } catch (...) {
    obstacle_ = message_of(std::current_exception());
    outcome_.lacks_memory = runtime::lacks_memory(std::current_exception());
  }
  loan_ = server.dispatcher().lend();
}

void Handover::prepare(std::span<const Use> uses, devices::Rail rail) {
  for (const Use use : uses) {
    void* block = server_.executor().with_room(
        [&] { return runtime::memory_of(*use.storage, backend().allocator(), rail); });
    memory_.push_back({static_cast<std::byte*>(block), static_cast<std::size_t>(use.storage->bytes)});
  }
  const auto accesses = [&] {
    std::vector<devices::BlockUse> all;
    for (const Use use : uses) {
      if (const void* block = use.storage->contents.data()) all.push_back({block, use.writes});
    }
    return all;
  };
  // A fresh result has to wait as well: queued work may still use its block for a tensor that was dropped.
  backend().rails().order(rail, accesses, [&] { milestone_ = backend().mark(rail); });
}

const std::optional<std::string>& Handover::wait() {
  try {
    if (milestone_) std::exchange(milestone_, nullptr)->wait();
  } catch (const DeviceError& error) {
    obstacle_ = error.what();
  }
  return obstacle_;
}

Handover::~Handover() {
  milestone_ = nullptr;  // Once the loan has ended, the process may end too.
  streams::Dispatcher::LastStep last_step;
  if (outcome_.error) {
    last_step = [outcome = outcome_, &server = server_, stream = stream_](std::span<const Use> uses) {
      apply(outcome, server, uses, stream);
    };
  }
  server_.dispatcher().end_loan(loan_, std::move(last_step));
  if (wakes_) server_.dispatcher().wake_anyone();
}

void Handover::apply(const Outcome& outcome, FusionServer& server, std::span<const Use> uses, int stream) {
  const auto fault =
      std::make_shared<streams::Fault>(streams::Fault{outcome.error.value_or(""), outcome.lacks_memory});
  // A fault that this device had before is in its log already.
  runtime::FaultPointer cause = fault;
  for (const Use use : uses) {
    if (use.storage->contents.fault) cause = use.storage->contents.fault;
  }
  for (const Use use : uses) {
    if (use.writes) runtime::set_fault(*use.storage, cause);
    if (!outcome.keeps_memory) continue;
    static auto* const kept = new std::vector<devices::Buffer>;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    kept->push_back(std::move(use.storage->contents.buffer));
  }
  if (cause == fault) server.faults().add(fault, stream);
  if (outcome.is_collective) server.faults().add(cause, all_collectives);
}

}  // namespace frit::distributed
