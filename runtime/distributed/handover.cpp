#include "runtime/distributed/handover.h"

#include "runtime/transfers.h"
#include "support/error.h"

namespace frit::distributed {

using detail::FusionServer;
using streams::Use;

Handover::Handover(FusionServer& server, const streams::Batch& batch)
    : server_(server), uses_(batch.uses), stream_(batch.stream->number) {
  for (const Use use : uses_) {
    const runtime::FaultPointer fault = server.executor().fault_of(*use.storage);
    if (!obstacle_ && fault) obstacle_ = fault->message;
  }
  try {
    if (!obstacle_) prepare(server.rail_of(*batch.stream));
  } catch (...) {
    obstacle_ = message_of(std::current_exception());
  }
  loan_ = server.dispatcher().lend();
}

void Handover::prepare(devices::Rail rail) {
  std::vector<devices::BlockUse> accesses;
  for (const Use use : uses_) {
    void* block = server_.executor().with_room(
        [&] { return runtime::memory_of(*use.storage, backend().allocator(), rail); });
    memory_.emplace_back(static_cast<std::byte*>(block), use.storage->bytes);
    if (block != nullptr) accesses.push_back({block, use.writes});
  }
  // A fresh result has to wait as well: queued work may still use its block for a tensor that was dropped.
  backend().rails().order(rail, [&] { return accesses; }, [&] { milestone_ = backend().mark(rail); });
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
  server_.dispatcher().end_loan(loan_, uses_,
                                [outcome = outcome_, &server = server_, uses = uses_, stream = stream_] {
                                  apply(outcome, server, uses, stream);
                                });
}

void Handover::apply(const Outcome& outcome, FusionServer& server, std::span<const Use> uses, int stream) {
  if (!outcome.error) return;
  const auto fault = std::make_shared<streams::Fault>(streams::Fault{*outcome.error});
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
